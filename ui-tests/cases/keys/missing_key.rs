use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(Pool::connect().await?)]
    db: Pool,
}

fn main() {}
