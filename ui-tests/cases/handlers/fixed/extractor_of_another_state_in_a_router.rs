use axum::{Router, routing::get};
use lifespan_ui_tests::*;

async fn price(currency: billing::Currency<'_>) -> String {
    currency.to_string()
}

fn router() -> Router<Link<Billing>> {
    Router::new().route("/price", get(price))
}
