use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(run = println!("sweeping"), on_error = skip)]
    sweep: Task,
}

fn main() {}
