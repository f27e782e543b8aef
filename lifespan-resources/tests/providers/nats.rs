use std::time::Duration;

use async_nats::Client;
use futures_util::StreamExt;
use lifespan_resources::nats::client;
use tokio::time::timeout;

use crate::support::*;

const MESSAGES: usize = 1000;

async fn publish_all(client: &Client) {
    for _ in 0..MESSAGES {
        client.publish("orders", vec![b'x'; 100].into()).await.unwrap();
    }
}

#[tokio::test]
async fn the_stop_waits_until_the_server_has_every_message() {
    let server = Server::nats().await;
    let (reader, writer) = (
        start(server.url(), client).await,
        start(server.url(), |url| client(url).flush_timeout(PATIENCE)).await,
    );
    let subscriber = reader.handle().value().clone();
    let orders = subscriber.subscribe("orders").await.unwrap();
    subscriber.request("nobody", "".into()).await.unwrap_err();
    let clone = writer.handle().value().clone();

    server.freeze();
    publish_all(&clone).await;
    let mut stop = tokio::spawn(writer.shutdown());
    assert!(timeout(Duration::from_millis(300), &mut stop).await.is_err());
    server.thaw();

    stop.await.unwrap().unwrap();
    assert_eq!(timeout(PATIENCE, orders.take(MESSAGES).count()).await, Ok(MESSAGES));
    // The clone does not keep its connection open.
    eventually(1, async || server.connections()).await;
}

#[tokio::test]
async fn a_stop_while_the_server_is_dead_says_that_messages_may_be_lost() {
    let mut server = Server::nats().await;
    let running = start(server.url(), client).await;
    server.kill();
    eventually(false, async || is_ready(&running).await).await;
    publish_all(running.handle().value()).await;

    assert_has(&running.shutdown().await.unwrap_err().to_string(), "may be lost");
}

#[tokio::test]
async fn a_user_who_may_only_publish_stops_cleanly() {
    let permissions = r#"permissions: { publish: "orders", subscribe: { deny: ">" } }"#;
    let users = format!("users: [{{ user: test, password: {PASSWORD:?}, {permissions} }}]");
    let server = Server::nats_with(&users).await;
    let running = start(server.url(), client).await;
    publish_all(running.handle().value()).await;

    running.shutdown().await.unwrap();
}

#[tokio::test]
async fn a_token_and_a_list_of_servers_are_taken_from_the_url() {
    let (server, closed) =
        (Server::nats_with(&format!("token: {PASSWORD:?}")).await, Port::reserve());
    let urls = format!("nats://{}, {}", closed.address(), server.url().replace("test:", ""));

    start(urls, client).await.shutdown().await.unwrap();

    assert_no_password("");
}

#[tokio::test]
async fn a_listener_to_every_subject_does_not_hold_up_the_stop() {
    let server = Server::nats().await;
    let listener = start(server.url(), client).await;
    let _all = listener.handle().value().subscribe(">").await.unwrap();
    listener.handle().value().flush().await.unwrap();

    let running = start(server.url(), |url| client(url).flush_timeout(PATIENCE)).await;
    let began = tokio::time::Instant::now();
    running.shutdown().await.unwrap();
    assert!(began.elapsed() < PATIENCE / 4);
}
