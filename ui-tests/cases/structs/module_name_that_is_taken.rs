use lifespan_ui_tests::*;

mod auth {}

#[lifespan]
struct Auth {
    #[input]
    secret: String,
}

fn main() {}
