use lifespan_ui_tests::*;

#[lifespan]
struct App {
    #[resource(acquire = Pool::connect().await?, reload)]
    db: Pool,
}

fn main() {}
