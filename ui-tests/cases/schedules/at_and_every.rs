use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(run = println!("sweeping"), every = "24h", at = "@daily")]
    sweep: Task,
}

fn main() {}
