use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource = 8080]
    port: u16,
}

fn main() {}
