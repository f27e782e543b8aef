use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(run = println!("sweeping"), at = 3)]
    sweep: Task,
}

fn main() {}
