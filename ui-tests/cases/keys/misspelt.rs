use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(aquire = Pool::connect().await?)]
    db: Pool,
}

fn main() {}
