use lifespan_ui_tests::*;

#[lifespan]
struct App {
    #[per_request(acquire = String::new(), shared)]
    user: String,
}

#[allow(unused_mut)]
fn rename(mut user: app::User<'_>) {
    user.push('!');
}

fn main() {}
