use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    jobs: Jobs,
    #[resource(acquire = jobs.waiting() > 0)]
    has_work: bool,
    #[task(when = has_work, take = [jobs], run = jobs.run_until(stop).await)]
    worker: Task,
}
