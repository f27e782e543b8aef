use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Config::default(), reload)]
    config: Config,
    #[resource(acquire = Pool::open(&config.url).await?)]
    db: Pool,
}

fn main() {}
