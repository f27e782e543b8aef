use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    app: String,
    #[task(once, run = println!("{}", app))]
    banner: Task,
}

fn main() {}
