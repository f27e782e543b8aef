use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    price_plan: String,
}
