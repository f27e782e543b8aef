use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(every = "30s", run = println!("tick"))]
    tick: Task,
}
