use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[hook(on_startup = println!("a"), before_serving = println!("b"))]
    greet: (),
}

fn main() {}
