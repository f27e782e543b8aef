use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[hook(on_shutdown = println!("bye"), release_timeout = "5s")]
    farewell: (),
}
