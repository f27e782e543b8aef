use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?)]
    db: Pool,
    #[task(once, run = Handle::spawn(&app, async |app| app.db().close().await).await?)]
    worker: Task,
}
