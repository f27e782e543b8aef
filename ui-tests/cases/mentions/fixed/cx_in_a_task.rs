use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(once, run = Handle::spawn(&app, async |_| {}).await?)]
    worker: Task,
}
