use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    db_2: Pool,
    #[input]
    db3: Pool,
}
