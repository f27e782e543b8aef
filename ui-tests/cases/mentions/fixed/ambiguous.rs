use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    app_name: String,
    #[task(once, run = println!("{}", app_name))]
    banner: Task,
}
