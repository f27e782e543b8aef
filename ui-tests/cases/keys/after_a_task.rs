use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(once, run = println!("migrating"))]
    migrate: Task,
    #[resource(acquire = Pool::connect().await?, after = [migrate])]
    db: Pool,
}

fn main() {}
