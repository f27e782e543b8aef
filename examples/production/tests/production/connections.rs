//! The service runs inside the test's process here, because an exit would close every socket anyway.

use lifespan::axum::Server;
use notes::config::{Config, Shared};
use notes::{Service, api};
use tokio::net::TcpListener;

use crate::support::{Stack, eventually};

fn service(stack: &Stack) -> lifespan::Builder<Service> {
    let shared = Shared { database_url: stack.postgres.url(), exports_spans: false };
    let config = Config {
        shared,
        redis_url: stack.redis.url(),
        nats_url: stack.nats.url(),
        listen_address: ([127, 0, 0, 1], 0).into(),
        probe_address: ([127, 0, 0, 1], 0).into(),
        report_at: "0 3 * * *".into(),
        report_zone: "UTC".into(),
    };
    Service::builder(config).into()
}

async fn postgres_and_redis_are_left_alone(stack: &Stack) {
    eventually(0, async || stack.postgres.connections().await).await;
    assert_eq!(stack.postgres.abandoned_sessions().await, 0);
    eventually(0, async || stack.redis.connections().await).await;
}

#[tokio::test]
async fn none_is_left_after_a_stop() {
    let stack = Stack::migrated().await;
    let running = service(&stack).start().await.unwrap();
    assert_ne!(stack.postgres.connections().await, 0);
    eventually(1, async || stack.redis.connections().await).await;
    assert_eq!(stack.nats.connections().await, 1);

    running.shutdown().await.unwrap();

    postgres_and_redis_are_left_alone(&stack).await;
    eventually(0, async || stack.nats.connections().await).await;
}

#[tokio::test]
async fn none_is_left_when_nats_is_away_at_the_start() {
    let mut stack = Stack::migrated().await;
    stack.nats.kill().await;

    let error = service(&stack).start().await.unwrap_err();

    let fields: Vec<_> = error.failures().iter().map(|failure| failure.field()).collect();
    assert_eq!(fields, [Some("nats")]);
    postgres_and_redis_are_left_alone(&stack).await;
}

#[tokio::test]
async fn none_is_left_when_the_port_is_taken() {
    let stack = Stack::migrated().await;
    let taken = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = Server::new(taken.local_addr().unwrap(), api::router());

    let error = service(&stack).stop_on(std::future::pending::<()>()).serve(server).await;

    assert!(error.unwrap_err().to_string().contains("Address already in use"));
    postgres_and_redis_are_left_alone(&stack).await;
    eventually(0, async || stack.nats.connections().await).await;
}
