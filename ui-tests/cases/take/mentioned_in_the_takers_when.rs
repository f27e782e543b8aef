use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    jobs: Jobs,
    #[task(when = jobs.waiting() > 0, take = [jobs], run = jobs.run_until(stop).await)]
    worker: Task,
}

fn main() {}
