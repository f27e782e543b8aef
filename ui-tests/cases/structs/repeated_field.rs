use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    db: Pool,
    #[input]
    db: Pool,
}

fn main() {}
