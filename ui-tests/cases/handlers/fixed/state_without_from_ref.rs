use lifespan_ui_tests::*;

#[lifespan]
struct App {
    #[input(from_ref)]
    db: Pool,
    #[input]
    name: String,
}

#[lifespan::debug_handler]
async fn list(_db: axum::extract::State<Pool>, _name: app::Name<'_>) {}

fn main() {}
