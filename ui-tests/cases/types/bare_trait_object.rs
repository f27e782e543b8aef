use lifespan_ui_tests::*;

trait Mailer {}

#[lifespan]
struct AppState {
    #[input]
    mailer: dyn Mailer,
}

fn main() {}
