use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[hook(on_startup = { if cfg!(test) { return; } Pool::connect().await?; })]
    warm_up: (),
}

fn main() {}
