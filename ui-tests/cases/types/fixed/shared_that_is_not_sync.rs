use lifespan_ui_tests::*;

#[lifespan]
struct App {
    #[per_request(acquire = Default::default(), shared)]
    count: std::sync::Mutex<u8>,
}

fn main() {}
