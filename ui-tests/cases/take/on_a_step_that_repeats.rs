use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    jobs: Jobs,
    #[task(take = [jobs], workers = 4, run = jobs.run_until(stop).await)]
    worker: Task,
}

fn main() {}
