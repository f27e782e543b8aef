use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(run = stop.await)]
    worker: Task,
    #[task(once, run = println!("{worker:?}"))]
    report: Task,
}
