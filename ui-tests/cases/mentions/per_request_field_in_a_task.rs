use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?)]
    db: Pool,
    #[per_request(acquire = db.begin().await?)]
    tx: Transaction,
    #[task(once, run = tx.commit().await?)]
    seed: Task,
}

fn main() {}
