use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[hook(on_startup = { println!("a"); println!("b") })]
    greet: (),
}
