use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?, check = db.begin().await?.commit().await)]
    db: Pool,
}

fn main() {}
