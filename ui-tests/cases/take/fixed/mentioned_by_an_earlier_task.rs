use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    jobs: Jobs,
    #[resource(acquire = jobs.waiting())]
    backlog: usize,
    #[task(once, run = println!("{}", backlog))]
    report: Task,
    #[task(take = [jobs], run = jobs.run_until(stop).await)]
    worker: Task,
}
