use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(blocking, run = loop { std::thread::yield_now() })]
    spinner: Task,
}

fn main() {}
