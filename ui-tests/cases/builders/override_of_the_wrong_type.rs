use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?)]
    db: Pool,
}

async fn serve() {
    AppState::builder().with_db("sqlite::memory:").serve(()).await.unwrap();
}

fn main() {}
