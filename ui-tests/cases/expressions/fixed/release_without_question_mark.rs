use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?, release = db.ping().await?)]
    db: Pool,
}
