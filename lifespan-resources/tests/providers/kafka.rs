//! Against librdkafka's mock cluster, which speaks Kafka's protocol on a real socket.

use std::time::Duration;

use lifespan_resources::kafka::{ProducerProvider, producer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{DefaultProducerContext, DeliveryFuture, FutureProducer, FutureRecord};

use crate::support::*;

fn cluster() -> MockCluster<'static, DefaultProducerContext> {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("events", 1, 1).unwrap();
    cluster
}

/// It holds messages long enough that a release without a flush would discard them, but not for
/// longer than the flush waits. rdkafka's flush ends the lingering only if it wins a race with the
/// broker's thread.
fn lingering(brokers: String) -> ProducerProvider {
    producer(brokers).options(|it| it.set("linger.ms", "3000")).flush_timeout(PATIENCE)
}

fn send(producer: &FutureProducer) -> DeliveryFuture {
    producer.send_result(FutureRecord::<(), _>::to("events").payload("hello")).unwrap()
}

#[tokio::test]
async fn a_reload_and_the_stop_deliver_what_is_queued() {
    let cluster = cluster();
    let running = start(cluster.bootstrap_servers(), lingering).await;

    let first = send(running.handle().value());
    reload(&running).await.unwrap();
    assert_eq!(first.await.unwrap().unwrap().offset, 0);

    let second = send(running.handle().value());
    running.shutdown().await.unwrap();
    assert_eq!(second.await.unwrap().unwrap().offset, 1);
}

#[tokio::test]
async fn brokers_that_are_away_fail_the_start() {
    let closed = Port::reserve();
    let brokers = closed.address().to_string();

    let report = failure(move || producer(&brokers)).await;

    assert_has(&report, &format!("no broker of {} answered", closed.address()));
}

#[tokio::test]
async fn it_is_not_ready_while_the_broker_is_down_and_then_recovers() {
    let cluster = cluster();
    let running = start(cluster.bootstrap_servers(), producer).await;

    cluster.broker_down(1).unwrap();
    eventually(false, async || is_ready(&running).await).await;
    cluster.broker_up(1).unwrap();
    eventually(true, async || is_ready(&running).await).await;

    running.shutdown().await.unwrap();
}

#[tokio::test]
async fn a_hung_broker_fails_the_stop_with_what_is_undelivered() {
    let cluster = cluster();
    let impatient = |brokers| producer(brokers).flush_timeout(Duration::from_millis(300));
    let running = start(cluster.bootstrap_servers(), impatient).await;
    cluster.broker_round_trip_time(1, PATIENCE).unwrap();
    let delivery = send(running.handle().value());

    let error = running.shutdown().await.unwrap_err();

    assert_has(&error.to_string(), "not delivered within 300ms");
    assert!(!matches!(delivery.await, Ok(Ok(_))));
}

#[tokio::test]
async fn a_mistake_in_the_options_does_not_show_the_password() {
    let closed = Port::reserve();
    let address = closed.address();

    let misspelt = move || producer(address.to_string()).options(|it| it.set("sasl.pw", PASSWORD));
    assert_has(&failure(misspelt).await, "sasl.pw");
    let in_the_address = move || producer(format!("plaintext://test:s3cret@{address}"));
    assert_has(&failure(in_the_address).await, "cannot have credentials");
}
