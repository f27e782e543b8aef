use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(when = cfg!(unix), run = stop.await)]
    worker: Task,
}
