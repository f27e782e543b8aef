use lifespan_ui_tests::*;

#[lifespan::debug_handler]
async fn price(_: axum::extract::State<Link<Billing>>, _currency: billing::Currency<'_>) {}
