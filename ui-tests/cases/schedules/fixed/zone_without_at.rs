use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(run = println!("sweeping"), at = "@daily", zone = "UTC")]
    sweep: Task,
}
