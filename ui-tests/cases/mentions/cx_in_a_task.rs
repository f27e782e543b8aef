use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(once, run = cx.spawn(async {}))]
    worker: Task,
}

fn main() {}
