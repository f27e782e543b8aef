use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = ((1, 2), 3), reload)]
    limits: ((u8, u8), u8),
    #[resource(acquire = limits.0.2, on_change = rebuild)]
    burst: u8,
}

fn main() {}
