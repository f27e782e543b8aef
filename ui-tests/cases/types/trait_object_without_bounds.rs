use lifespan_ui_tests::*;

trait Mailer {}

#[lifespan]
struct AppState {
    #[input]
    mailer: Box<dyn Mailer>,
}

fn main() {}
