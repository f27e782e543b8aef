use lifespan_ui_tests::*;

#[lifespan(concurrent)]
struct AppState {
    #[resource(acquire = Pool::connect().await?)]
    db: Pool,
    #[resource(acquire = Pool::connect().await?, after = db)]
    replica: Pool,
}

fn main() {}
