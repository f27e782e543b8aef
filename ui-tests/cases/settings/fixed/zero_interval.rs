use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(every = "1s", run = println!("tick"))]
    tick: Task,
}
