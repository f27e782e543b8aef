use axum_extra::extract::{SignedCookieJar, cookie::Key};
use lifespan_ui_tests::*;

#[lifespan]
struct App {
    #[resource(acquire = Key::generate())]
    key: Key,
    #[input]
    name: String,
}

#[lifespan::debug_handler]
async fn list(_name: app::Name<'_>, _jar: SignedCookieJar) {}

fn main() {}
