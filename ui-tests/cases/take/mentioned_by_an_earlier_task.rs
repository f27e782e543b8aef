use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    jobs: Jobs,
    #[task(once, run = println!("{}", jobs.waiting()))]
    report: Task,
    #[task(take = [jobs], run = jobs.run_until(stop).await)]
    worker: Task,
}

fn main() {}
