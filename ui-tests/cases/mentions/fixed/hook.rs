use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[hook(on_startup = println!("migrating"))]
    migrate: (),
    #[resource(after = [migrate], acquire = Pool::connect().await?)]
    db: Pool,
}
