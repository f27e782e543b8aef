use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = db.clone())]
    db: Pool,
}

fn main() {}
