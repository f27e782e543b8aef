use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(with = Pools)]
    db: Pool,
}
