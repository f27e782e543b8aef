use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(every = "0s", run = println!("tick"))]
    tick: Task,
}

fn main() {}
