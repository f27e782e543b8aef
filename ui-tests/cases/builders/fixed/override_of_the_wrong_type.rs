use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?)]
    db: Pool,
}

async fn serve() {
    AppState::builder().with_db(Pool::lazy().await).serve(()).await.unwrap();
}
