use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input(release = db.close().await)]
    db: Pool,
}

fn main() {}
