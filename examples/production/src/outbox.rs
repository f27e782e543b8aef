//! Moves notes from the outbox table to NATS.
//!
//! A row is deleted only once NATS has acknowledged its note. So a crash can publish a note twice,
//! which the stream de-duplicates, but cannot lose one.

use std::time::Duration;

use lifespan::Stop;
use sqlx::PgPool;
use tokio::time::timeout;

use crate::broker::Broker;
use crate::note::Note;

const BATCH: usize = 100;
const POLL_EVERY: Duration = Duration::from_millis(100);
const LAST_PASS: Duration = Duration::from_secs(3);

pub async fn relay(pool: &PgPool, broker: &Broker, stop: Stop) -> anyhow::Result<()> {
    let result = poll_until(&stop, pool, broker).await;
    if !stop.is_requested() {
        return result;
    }
    // Tasks are stopped after requests, so this pass sees this replica's last note. It does not fail
    // the stop: what it leaves is safe in the table, for another replica or the next start.
    match timeout(LAST_PASS, publish_all(pool, broker)).await {
        Ok(Ok(())) => {}
        Ok(Err(error)) => tracing::warn!(error = format!("{error:#}"), "notes stay in the outbox"),
        Err(_) => tracing::warn!(error = "out of time", "notes stay in the outbox"),
    }
    Ok(())
}

async fn poll_until(stop: &Stop, pool: &PgPool, broker: &Broker) -> anyhow::Result<()> {
    while !stop.is_requested() {
        if publish_batch(pool, broker).await? < BATCH {
            let _ = timeout(POLL_EVERY, stop).await;
        }
    }
    Ok(())
}

async fn publish_all(pool: &PgPool, broker: &Broker) -> anyhow::Result<()> {
    while publish_batch(pool, broker).await? == BATCH {}
    Ok(())
}

/// `skip locked` gives each replica rows of its own.
async fn publish_batch(pool: &PgPool, broker: &Broker) -> anyhow::Result<usize> {
    const CLAIM: &str = "
        with batch as (select id from outbox order by id limit $1 for update skip locked),
             claimed as (delete from outbox where id in (select id from batch) returning id)
        select id, text from claimed join notes using (id) order by id";

    let mut tx = pool.begin().await?;
    let rows = sqlx::query_as::<_, (i64, String)>(CLAIM).bind(BATCH as i64);
    let notes: Vec<Note> = rows.fetch_all(&mut *tx).await?.into_iter().map(Note::from).collect();
    if !notes.is_empty() {
        broker.publish(&notes).await?;
    }
    tx.commit().await?;
    Ok(notes.len())
}
