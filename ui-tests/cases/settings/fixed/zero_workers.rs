use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(when = false, run = stop.await)]
    worker: Task,
}
