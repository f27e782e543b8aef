use lifespan_ui_tests::*;

#[lifespan]
struct App {
    #[per_request(acquire = String::new())]
    user: String,
    #[per_request(acquire = user.len())]
    length: usize,
}

fn main() {}
