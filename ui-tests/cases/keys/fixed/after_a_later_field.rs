use lifespan_ui_tests::*;

#[lifespan(concurrent)]
struct AppState {
    #[resource(acquire = Pool::connect().await?)]
    primary: Pool,
    #[resource(acquire = Pool::connect().await?, after = [primary])]
    replica: Pool,
}
