use lifespan_ui_tests::*;

#[lifespan]
struct Crate {
    #[input]
    config: Config,
}

fn main() {}
