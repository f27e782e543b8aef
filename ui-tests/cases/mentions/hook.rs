use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[hook(on_startup = println!("migrating"))]
    migrate: (),
    #[resource(acquire = { migrate; Pool::connect().await? })]
    db: Pool,
}

fn main() {}
