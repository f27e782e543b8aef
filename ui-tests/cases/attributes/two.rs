use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    #[resource(acquire = Pool::connect().await?)]
    db: Pool,
}

fn main() {}
