use nix::sys::signal::Signal;

use crate::support::{Load, Stack, eventually};

#[tokio::test]
async fn sigterm_under_load_loses_no_note() {
    let stack = Stack::migrated().await;
    let mut replica = stack.notes().serve().await;
    let load = Load::on(&replica).await;

    replica.stop().await;

    // Nothing was stored without an answer, and the relay's last pass left nothing behind.
    let accepted = load.accepted().await;
    eventually(0, async || stack.postgres.connections().await).await;
    assert_eq!(stack.postgres.abandoned_sessions().await, 0);
    assert_eq!(stack.postgres.notes().await, accepted);
    assert_eq!(stack.nats.notes().await, accepted);
    assert_eq!(stack.postgres.outbox().await, 0);
}

#[tokio::test]
async fn a_request_that_outlasts_the_signal_is_answered_and_published() {
    let stack = Stack::migrated().await;
    let mut replica = stack.notes().serve().await;
    // Holds up inserts, and not the relay.
    let mut lock = stack.postgres.connect().await;
    sqlx::raw_sql("begin; lock table notes in share mode").execute(&mut lock).await.unwrap();

    let (id, ()) = tokio::join!(replica.create("late"), async {
        eventually(1, async || stack.postgres.waiting_for_a_lock().await).await;
        replica.process.signal(Signal::SIGTERM);
        replica.reports(503, "pool", "up").await;
        drop(lock);
    });

    replica.process.exits_with(0).await;
    assert_eq!(stack.nats.notes().await, [(id, "late".into())]);
}

#[tokio::test]
async fn when_one_of_two_replicas_is_killed_the_other_publishes_its_notes_once() {
    let stack = Stack::migrated().await;
    let (victim, mut survivor) = tokio::join!(stack.notes().serve(), stack.notes().serve());
    let (on_victim, on_survivor) = tokio::join!(Load::on(&victim), Load::on(&survivor));

    victim.process.signal(Signal::SIGKILL);
    let mut accepted = on_victim.accepted().await;
    survivor.stop().await;
    accepted.extend(on_survivor.accepted().await);
    eventually(0, async || stack.postgres.connections().await).await;
    // An insert that the victim had sent may commit after the survivor's last pass.
    stack.notes().serve().await.stop().await;

    let published = stack.nats.notes().await;
    assert_eq!(published, stack.postgres.notes().await);
    assert!(accepted.iter().all(|note| published.binary_search(note).is_ok()));
}

#[tokio::test]
async fn a_note_that_is_published_twice_is_stored_once() {
    let stack = Stack::migrated().await;
    let replica = stack.notes().serve().await;
    let id = replica.create("once").await;
    eventually(0, async || stack.postgres.outbox().await).await;

    // As after a crash between the acknowledgement and the commit.
    stack.postgres.execute("insert into outbox select id from notes").await;
    eventually(0, async || stack.postgres.outbox().await).await;

    assert_eq!(stack.nats.notes().await, [(id, "once".into())]);
}

#[tokio::test]
async fn notes_wait_while_nats_is_away() {
    let mut stack = Stack::migrated().await;
    let mut replica = stack.notes().serve().await;

    stack.nats.kill().await;
    let id = replica.create("waiting").await;
    replica.process.logs("restarting in").await;
    replica.reports(200, "broker", "up").await;
    assert_eq!(stack.postgres.outbox().await, 1);

    stack.nats.start().await;
    eventually(0, async || stack.postgres.outbox().await).await;
    assert_eq!(stack.nats.notes().await, [(id, "waiting".into())]);
    replica.stop().await;
}

#[tokio::test]
async fn a_stop_while_nats_is_away_is_clean_and_the_next_start_delivers() {
    let mut stack = Stack::migrated().await;
    let mut replica = stack.notes().serve().await;
    stack.nats.kill().await;
    let id = replica.create("left behind").await;

    replica.stop().await;
    assert_eq!(stack.postgres.outbox().await, 1);

    stack.nats.start().await;
    stack.notes().serve().await.stop().await;
    assert_eq!(stack.nats.notes().await, [(id, "left behind".into())]);
}
