use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(run = stop.await, on_error = restart)]
    worker: Task,
}
