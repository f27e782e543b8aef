use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(once, run = tokio::spawn(async move { drop(app) }).await?)]
    worker: Task,
}

fn main() {}
