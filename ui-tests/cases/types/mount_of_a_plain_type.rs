use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[mount(with = Pool::connect().await?)]
    db: Pool,
}

fn main() {}
