use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[per_request(with = Pools)]
    db: Pool,
}

fn main() {}
