use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(run = println!("sweeping"), at = "@daily", jitter = "5m")]
    sweep: Task,
}
