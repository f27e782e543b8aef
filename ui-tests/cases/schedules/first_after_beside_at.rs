use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(run = println!("sweeping"), at = "@daily", first_after = "5m")]
    sweep: Task,
}

fn main() {}
