use nix::sys::signal::Signal;

use crate::support::{Notes, Stack, eventually};

#[tokio::test]
async fn the_service_refuses_to_start_before_the_job_has_run() {
    let stack = Stack::empty().await;

    let output = stack.notes().launch().process.exits_with(3).await;

    assert!(output.contains("run `notes migrate` first"));
}

#[tokio::test]
async fn the_service_refuses_an_older_schema_and_accepts_a_newer_one() {
    let stack = Stack::migrated().await;

    stack.postgres.execute("update _sqlx_migrations set version = 0").await;
    let output = stack.notes().launch().process.exits_with(3).await;
    assert!(output.contains("the schema is at version 0, not 1"));

    stack.postgres.execute("update _sqlx_migrations set version = 2").await;
    stack.notes().serve().await.stop().await;
}

#[tokio::test]
async fn two_jobs_at_once_need_only_postgres_and_apply_the_schema_once() {
    let stack = Stack::empty().await;
    let job = Notes::default().env("DATABASE_URL", stack.postgres.url());

    let (mut first, mut second) = (job.clone().migrate(), job.migrate());
    tokio::join!(first.exits_with(0), second.exits_with(0));

    eventually(0, async || stack.postgres.connections().await).await;
    assert_eq!(stack.postgres.abandoned_sessions().await, 0);
    assert_eq!(stack.postgres.count("select count(*) from _sqlx_migrations").await, 1);
}

#[tokio::test]
async fn a_job_that_is_interrupted_does_not_report_success() {
    let stack = Stack::migrated().await;
    let mut lock = stack.postgres.connect().await;
    sqlx::raw_sql("begin; lock table _sqlx_migrations").execute(&mut lock).await.unwrap();
    let mut job = stack.notes().migrate();
    eventually(1, async || stack.postgres.waiting_for_a_lock().await).await;

    job.signal(Signal::SIGTERM);

    let output = job.exits_with(128 + Signal::SIGTERM as i32).await;
    let (_, report) = output.split_once("Error: ").unwrap();
    assert!(!report.contains("pool"), "the release waited for the statement");
}
