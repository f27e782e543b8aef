use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::lazy().await)]
    db: Option<Pool>,
}

fn main() {}
