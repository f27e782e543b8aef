use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[mount(with = Settings::builder())]
    settings: Settings,
    #[resource(acquire = Pool::open(&settings.config().url).await?)]
    db: Pool,
}

fn main() {}
