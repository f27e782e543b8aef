use crate::support::{Stack, eventually};

#[tokio::test]
async fn a_note_is_stored_cached_and_published() {
    let stack = Stack::migrated().await;
    let mut replica = stack.notes().serve().await;
    let text = "\"quoted\"\r\nPUB é 🦀";

    let id = replica.create(text).await;

    assert_eq!(replica.read(id, text).await, "miss");
    eventually("hit".into(), async || replica.read(id, text).await).await;
    eventually(vec![(id, text.into())], async || stack.nats.notes().await).await;
    assert_eq!(replica.get(id + 1).await.status(), 404);
    replica.stop().await;
}

#[tokio::test]
async fn a_note_that_could_not_be_stored_or_published_is_refused() {
    let stack = Stack::migrated().await;
    let replica = stack.notes().serve().await;

    assert_eq!(replica.post("a\0b").await.status(), 422);
    assert_eq!(replica.post(&"a".repeat(64 * 1024)).await.status(), 413);

    assert_eq!(stack.postgres.notes().await, []);
}

#[tokio::test]
async fn without_postgres_it_is_live_but_not_ready_and_then_recovers() {
    let stack = Stack::migrated().await;
    let mut replica = stack.notes().serve().await;

    stack.postgres.set_open(false).await;
    replica.reports(503, "pool", "failing").await;
    assert!(replica.is_live().await);
    assert_eq!(replica.post("too early").await.status(), 500);

    stack.postgres.set_open(true).await;
    replica.reports(200, "pool", "up").await;
    let id = replica.create("back").await;
    eventually(vec![(id, "back".into())], async || stack.nats.notes().await).await;
    replica.stop().await;
}
