use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(blocking, run = while !stop.is_requested() { std::thread::yield_now() })]
    spinner: Task,
}
