use lifespan_ui_tests::*;

#[lifespan]
struct App {
    #[input(from_ref)]
    primary: Pool,
    #[input]
    replica: Pool,
}

fn main() {}
