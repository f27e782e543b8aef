use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?, check = db.ping().await?)]
    db: Pool,
}
