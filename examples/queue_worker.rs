//! A worker without HTTP. At Ctrl-C it finishes the jobs in hand, and leaves the rest in the queue.
//!
//! ```text
//! cargo run --example queue_worker
//! sqlite3 queue.db "insert into jobs default values"
//! ```

use std::time::Duration;

use lifespan::{Stop, Task, lifespan};
use sqlx::SqlitePool;
use tokio::time::sleep;

#[lifespan]
struct Worker {
    #[input]
    url: String,

    #[resource(acquire = open_queue(url).await?, retry = 3, release = queue.close().await)]
    queue: SqlitePool,

    #[task(run = consume(queue, stop).await?, workers = 4, on_error = restart)]
    consumers: Task,
}

async fn open_queue(url: &str) -> sqlx::Result<SqlitePool> {
    let queue = SqlitePool::connect(url).await?;
    let schema = "create table if not exists jobs (id integer primary key, state default 'new')";
    sqlx::query(schema).execute(&queue).await?;
    Ok(queue)
}

/// It heeds `stop` only between jobs, so only one that fails is ever left `running`.
async fn consume(queue: &SqlitePool, stop: Stop) -> sqlx::Result<()> {
    let claim = "update jobs set state = 'running'
                 where id = (select min(id) from jobs where state = 'new') returning id";
    while !stop.is_requested() {
        match sqlx::query_scalar(claim).fetch_optional(queue).await? {
            Some(job) => process(queue, job).await?,
            None => tokio::select! {
                () = sleep(Duration::from_secs(1)) => {}
                () = &stop => {}
            },
        }
    }
    Ok(())
}

async fn process(queue: &SqlitePool, job: i64) -> sqlx::Result<()> {
    tracing::info!(job, "processing");
    sleep(Duration::from_millis(200)).await;
    sqlx::query("update jobs set state = 'done' where id = ?").bind(job).execute(queue).await?;
    Ok(())
}

#[lifespan::main]
async fn main() -> Result<(), lifespan::Error> {
    tracing_subscriber::fmt().init();
    Worker::builder("sqlite:queue.db?mode=rwc".into()).serve(()).await
}

#[tokio::test]
async fn the_stop_leaves_no_job_half_done() -> anyhow::Result<()> {
    async fn count(queue: &SqlitePool, state: &str) -> i64 {
        let count = sqlx::query_scalar("select count(*) from jobs where state = ?").bind(state);
        count.fetch_one(queue).await.unwrap()
    }

    let folder = tempfile::tempdir()?;
    let url = format!("sqlite:{}/queue.db?mode=rwc", folder.path().display());
    let queue = open_queue(&url).await?;
    let jobs = "with n(id) as (select 1 union select id + 1 from n where id < 1000)
                insert into jobs (id) select id from n";
    sqlx::query(jobs).execute(&queue).await?;

    let watched = queue.clone();
    let in_mid_job = async move {
        while count(&watched, "running").await == 0 {
            sleep(Duration::from_millis(10)).await;
        }
    };
    Worker::builder(url).stop_on(in_mid_job).serve(()).await?;

    assert_eq!(count(&queue, "running").await, 0);
    assert!(count(&queue, "done").await > 0 && count(&queue, "new").await > 0);
    Ok(())
}
