use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(run = println!("sweeping"), every = "1h", on_error = skip)]
    sweep: Task,
}
