use lifespan_ui_tests::*;

#[lifespan::debug_handler]
async fn price(_: axum::extract::State<Link<AppState>>, _currency: billing::Currency<'_>) {}

fn main() {}
