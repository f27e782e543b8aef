use lifespan_ui_tests::*;

#[lifespan]
struct App {
    #[resource(acquire = Pool::connect().await?, reload, from_ref)]
    db: Pool,
}

fn main() {}
