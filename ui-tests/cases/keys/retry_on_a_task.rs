use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(run = stop.await, retry = 3)]
    worker: Task,
}

fn main() {}
