use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?, with = Pools)]
    db: Pool,
}

fn main() {}
