use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(release = db.close().await)]
    db: Pool,
}

fn main() {}
