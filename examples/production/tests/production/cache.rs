use crate::support::{Stack, eventually};

#[tokio::test]
async fn it_degrades_when_redis_is_killed_and_recovers_when_it_is_back() {
    let mut stack = Stack::migrated().await;
    let mut replica = stack.notes().serve().await;
    let id = replica.create("hello").await;
    eventually("hit".into(), async || replica.read(id, "hello").await).await;

    stack.redis.kill().await;
    assert_eq!(replica.read(id, "hello").await, "miss");
    replica.reports(200, "cache", "degraded").await;
    assert_eq!(replica.read(id, "hello").await, "miss");

    stack.redis.start().await;
    replica.reports(200, "cache", "up").await;
    eventually("hit".into(), async || replica.read(id, "hello").await).await;
    eventually(1, async || stack.redis.connections().await).await;
    replica.stop().await;
}

#[tokio::test]
async fn it_starts_without_redis_and_uses_it_once_it_is_there() {
    let mut stack = Stack::migrated().await;
    stack.redis.kill().await;

    let mut replica = stack.notes().serve().await;
    replica.reports(200, "cache", "degraded").await;
    let id = replica.create("hello").await;
    assert_eq!(replica.read(id, "hello").await, "miss");
    assert_eq!(replica.read(id, "hello").await, "miss");

    stack.redis.start().await;
    replica.reports(200, "cache", "up").await;
    eventually("hit".into(), async || replica.read(id, "hello").await).await;
    replica.stop().await;
}

#[tokio::test]
async fn it_stops_cleanly_while_it_still_waits_for_redis() {
    let mut stack = Stack::migrated().await;
    stack.redis.kill().await;
    let mut replica = stack.notes().serve().await;
    replica.reports(200, "cache", "degraded").await;

    replica.stop().await;
}
