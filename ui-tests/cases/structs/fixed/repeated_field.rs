use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    db: Pool,
    #[input]
    replica: Pool,
}
