use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[hook(on_shutdown = println!("bye"), timeout = "5s")]
    farewell: (),
}

fn main() {}
