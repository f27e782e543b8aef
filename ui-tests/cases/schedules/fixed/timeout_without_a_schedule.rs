use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(run = println!("sweeping"), every = "1h", timeout = "5m")]
    sweep: Task,
}
