use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?, lazy)]
    db: Pool,
}

fn main() {}
