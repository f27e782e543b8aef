use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    seconds: u64,
    #[resource(acquire = Pool::connect().await?, timeout = *seconds)]
    db: Pool,
}

fn main() {}
