use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = {
        let url = std::sync::Arc::new("sqlite::memory:");
        Pool::open(&url).await?
    })]
    db: Pool,
}
