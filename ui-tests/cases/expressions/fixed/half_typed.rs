use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    config: Config,
    #[resource(acquire = config.url.clone(), timeout = "1s")]
    url: String,
}

async fn handler(url: app_state::Url<'_>, app: Handle<'_, AppState>) {
    let _ = AppState::builder(Config::default()).with_url(format!("{}{}", *url, app.url()));
}
