use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[hook(on_startup = Pool::connect().await?)]
    db: Pool,
}

fn main() {}
