use lifespan_ui_tests::*;

#[lifespan]
struct App {
    #[input(from_ref)]
    primary: Pool,
    #[input(from_ref)]
    replica: Pool,
}

fn main() {}
