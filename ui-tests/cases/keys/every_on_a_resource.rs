use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?, every = "30s")]
    db: Pool,
}

fn main() {}
