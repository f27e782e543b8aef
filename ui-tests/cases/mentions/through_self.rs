use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    config: Config,
    #[resource(acquire = Pool::open(&self.config.url).await?)]
    db: Pool,
}

fn main() {}
