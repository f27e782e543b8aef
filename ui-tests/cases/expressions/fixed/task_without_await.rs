use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(run = Jobs::default().run_until(stop).await)]
    worker: Task,
}
