use lifespan_ui_tests::*;

#[lifespan]
struct App {
    #[input(from_ref)]
    jobs: std::sync::Arc<Jobs>,
}

fn main() {}
