use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    seconds: u64,
    #[resource(acquire = Pool::connect().await?, timeout = std::time::Duration::from_secs(*seconds))]
    db: Pool,
}
