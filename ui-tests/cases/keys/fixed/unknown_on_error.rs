use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?, on_error = degrade)]
    db: Option<Pool>,
}
