use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::lazy())]
    db: Pool,
}

fn main() {}
