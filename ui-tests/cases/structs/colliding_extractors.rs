use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    db_2: Pool,
    #[input]
    db2: Pool,
}

fn main() {}
