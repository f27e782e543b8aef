use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(run = println!("sweeping"), at = "0 3 * * *")]
    sweep: Task,
}
