use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(with = Pool::connect().await?)]
    db: Pool,
}

fn main() {}
