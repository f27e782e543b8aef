use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(workers = 0, run = stop.await)]
    worker: Task,
}

fn main() {}
