use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Some(Pool::lazy().await))]
    db: Option<Pool>,
}
