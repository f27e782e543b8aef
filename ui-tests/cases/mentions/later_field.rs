use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::open(&config.url).await?)]
    db: Pool,
    #[input]
    config: Config,
}

fn main() {}
