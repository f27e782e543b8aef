use lifespan_ui_tests::*;

#[lifespan]
struct App {
    #[per_request(acquire = Default::default(), shared)]
    count: std::cell::Cell<u8>,
}

fn main() {}
