use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(run = println!("sweeping"), every = "1h", claim = "sweep")]
    sweep: Task,
}

fn main() {}
