use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    config: Config,
    #[resource(acquire = Pool::open(&confg.url).await?)]
    db: Pool,
}

fn main() {}
