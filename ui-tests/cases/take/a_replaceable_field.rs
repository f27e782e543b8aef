use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Jobs::default(), reload)]
    jobs: Jobs,
    #[task(take = [jobs], run = jobs.run_until(stop).await)]
    worker: Task,
}

fn main() {}
