use lifespan_ui_tests::*;

#[lifespan]
struct App {
    #[per_request(acquire = String::new())]
    user: String,
}

fn rename(mut user: app::User<'_>) {
    user.push('!');
}

fn main() {}
