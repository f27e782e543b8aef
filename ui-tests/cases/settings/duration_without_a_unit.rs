use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(every = "30", run = println!("tick"))]
    tick: Task,
}

fn main() {}
