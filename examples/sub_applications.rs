//! A part with a lifespan and a router of its own, mounted twice and served under three prefixes.
//!
//! ```text
//! cargo run --example sub_applications
//! curl -X POST localhost:3000/{v1/orders,v2/orders,refunds}
//! ```

use axum::Router;
use lifespan::axum::Server;
use lifespan::{Link, lifespan};

/// Knows nothing of the application that mounts it, and also runs alone.
mod numbering {
    use std::sync::atomic::{AtomicU32, Ordering};

    use axum::Router;
    use axum::routing::post;
    use lifespan::{Link, lifespan};

    #[lifespan(module = extract)]
    pub struct Numbering {
        #[input]
        prefix: String,

        #[resource(acquire = AtomicU32::new(1), release = tracing::info!(prefix, ?next, "closed"))]
        next: AtomicU32,
    }

    async fn issue(prefix: extract::Prefix<'_>, next: extract::Next<'_>) -> String {
        format!("{}-{}", *prefix, next.fetch_add(1, Ordering::Relaxed))
    }

    pub fn router(link: Link<Numbering>) -> Router {
        Router::new().route("/", post(issue)).with_state(link)
    }
}

use numbering::Numbering;

#[lifespan]
struct Shop {
    #[input]
    name: String,

    #[mount(with = Numbering::builder(format!("{name}-order")))]
    orders: Numbering,

    #[mount(with = Numbering::builder(format!("{name}-refund")))]
    refunds: Numbering,
}

fn router(link: Link<Shop>) -> Router {
    let orders = numbering::router(link.mount::<shop::Orders>());
    let refunds = numbering::router(link.mount::<shop::Refunds>());
    Router::new()
        .nest("/v1/orders", orders.clone())
        .nest("/v2/orders", orders)
        .nest("/refunds", refunds)
}

#[lifespan::main]
async fn main() -> Result<(), lifespan::Error> {
    tracing_subscriber::fmt().init();
    Shop::builder("oslo".into()).serve(Server::with("127.0.0.1:3000", router)).await
}

#[tokio::test]
async fn each_mount_starts_once_whatever_its_prefixes() -> Result<(), lifespan::Error> {
    lifespan::testing::client_with(Shop::builder("oslo".into()), router, async |client, _| {
        client.post("/v1/orders").await.assert_text("oslo-order-1");
        client.post("/v2/orders").await.assert_text("oslo-order-2");
        client.post("/refunds").await.assert_text("oslo-refund-1");
    })
    .await
}
