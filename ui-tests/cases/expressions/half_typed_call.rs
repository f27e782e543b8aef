use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    config: Config,
    #[resource(acquire = Pool::(&config.url).await?)]
    db: Pool,
}

async fn handler(db: app_state::Db<'_>, app: Handle<'_, AppState>) {
    db.close().await;
    app.db().close().await;
}

fn main() {}
