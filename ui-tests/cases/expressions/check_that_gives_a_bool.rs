use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?, check = db.is_writable().await?)]
    db: Pool,
}

fn main() {}
