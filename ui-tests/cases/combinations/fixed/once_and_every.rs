use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(every = "1h", run = println!("sweeping"))]
    sweep: Task,
}
