use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(blocking, acquire = Pool::connect().await?)]
    db: Pool,
}

fn main() {}
