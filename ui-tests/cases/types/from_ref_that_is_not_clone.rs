use lifespan_ui_tests::*;

#[lifespan]
struct App {
    #[input(from_ref)]
    jobs: Jobs,
}

fn main() {}
