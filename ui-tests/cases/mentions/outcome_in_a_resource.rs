use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?, release = if outcome.is_success() { db.close().await })]
    db: Pool,
}

fn main() {}
