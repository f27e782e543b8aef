use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?, timeout = "10 secnds")]
    db: Pool,
}

fn main() {}
