use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?, retry = true)]
    db: Pool,
}

fn main() {}
