use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?, timeout = 500ms)]
    db: Pool,
}

fn main() {}
