use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(run = Jobs::default().run_until(stop))]
    worker: Task,
}

fn main() {}
