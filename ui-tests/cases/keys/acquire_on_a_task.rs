use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(acquire = stop.await)]
    worker: Task,
}

fn main() {}
