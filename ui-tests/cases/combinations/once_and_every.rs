use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(every = "1h", once, run = println!("sweeping"))]
    sweep: Task,
}

fn main() {}
