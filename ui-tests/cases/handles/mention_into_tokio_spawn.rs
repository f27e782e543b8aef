use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?)]
    db: Pool,
    #[task(once, run = tokio::spawn(db.close()).await?)]
    worker: Task,
}

fn main() {}
