use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?)]
    #[resource(release = db.close().await)]
    db: Pool,
}

fn main() {}
