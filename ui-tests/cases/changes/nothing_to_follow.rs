use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    config: Config,
    #[resource(acquire = Pool::open(&config.url).await?, on_change = rebuild)]
    db: Pool,
}

fn main() {}
