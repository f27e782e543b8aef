use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[hook(on_startup = println!("migrating"))]
    migrate: (),
    #[resource(acquire = Pool::connect().await?, after = [migrate])]
    db: Pool,
}
