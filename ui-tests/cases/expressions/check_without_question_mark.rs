use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?, check = db.execute("select 1").await)]
    db: Pool,
}

fn main() {}
