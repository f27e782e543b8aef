use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(once, run = Handle::spawn(&app, async |app| drop(app)).await?)]
    worker: Task,
}
