use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    jobs: Jobs,
    #[input]
    mail: Jobs,
    #[task(take = [jobs], run = jobs.run_until(stop).await)]
    first: Task,
    #[task(take = [mail], run = mail.run_until(stop).await)]
    second: Task,
}
