use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = { if cfg!(test) { return Err("not in a test"); } Pool::connect().await? })]
    db: Pool,
}

fn main() {}
