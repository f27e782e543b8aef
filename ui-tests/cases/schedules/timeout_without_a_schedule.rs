use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(run = println!("sweeping"), once, timeout = "5m")]
    sweep: Task,
}

fn main() {}
