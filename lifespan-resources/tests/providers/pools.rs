//! What the pools of sqlx and deadpool must get right.

use std::time::Duration;

use lifespan::{Lifespan, Running};
use lifespan_resources::deadpool_postgres as deadpool;
use lifespan_resources::sqlx::{pool, postgres, sqlite};
use sqlx::sqlite::SqliteConnectOptions;
use tokio::time::timeout;

use crate::support::*;

/// Ready while the server lives, and not once it is dead.
async fn tells_busy_from_dead<A: Lifespan>(running: &Running<A>, server: &mut Server) {
    assert!(is_ready(running).await);
    server.kill();
    eventually(false, async || is_ready(running).await).await;
}

// The server has room for five connections, so with five it also refuses the check's own.
#[tokio::test]
async fn a_busy_sqlx_pool_is_not_taken_for_a_dead_server() {
    for size in [1, 5] {
        let mut server = Server::postgres().await;
        let url = server.url();
        let make = move || postgres(&url).options(|pool| pool.max_connections(size));
        let running = one(make).start().await.unwrap();
        let mut held = Vec::new();
        for _ in 0..size {
            held.push(running.handle().value().acquire().await.unwrap());
        }

        tells_busy_from_dead(&running, &mut server).await;
    }
}

#[tokio::test]
async fn a_busy_deadpool_is_not_taken_for_a_dead_server() {
    for size in [1, 5] {
        let mut server = Server::postgres().await;
        let url = server.url();
        let make = move || deadpool::pool(&url).options(|pool| pool.max_size(size));
        let running = one(make).start().await.unwrap();
        let pool = running.handle().value().clone();
        let mut held = Vec::new();
        // A connection that the start has closed can keep its place on the server for a moment.
        eventually(size, async || {
            held.extend(pool.get().await);
            held.len()
        })
        .await;

        tells_busy_from_dead(&running, &mut server).await;
    }
}

#[tokio::test]
async fn the_release_of_a_deadpool_waits_for_a_connection_that_is_checked_out() {
    let server = Server::postgres().await;
    let running = start(server.url(), deadpool::pool).await;
    let pool = running.handle().value().clone();
    let held = pool.get().await.unwrap();

    let mut stop = tokio::spawn(running.shutdown());
    eventually(true, async || pool.is_closed()).await;
    assert!(timeout(Duration::from_millis(300), &mut stop).await.is_err());
    held.batch_execute("select 1").await.unwrap();
    drop(held);

    stop.await.unwrap().unwrap();
    eventually(0, async || server.connections()).await;
}

#[tokio::test]
async fn a_database_in_memory_outlives_the_pools_connections() {
    let running = start("sqlite::memory:".into(), sqlite).await;
    let pool = running.handle().value().clone();
    sqlx::query("create table notes (text)").execute(&pool).await.unwrap();

    while pool.size() > 0 {
        pool.acquire().await.unwrap().close().await.unwrap();
    }

    sqlx::query("select * from notes").execute(&pool).await.unwrap();
    running.shutdown().await.unwrap();
}

#[tokio::test]
async fn a_missing_sqlite_file_fails_the_start() {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite://{}/absent.db", folder.path().display());

    assert_has(&failure(move || sqlite(&url)).await, "unable to open database file");
}

#[tokio::test]
async fn a_reload_closes_the_old_sqlite_pool_and_keeps_the_data() {
    let folder = tempfile::tempdir().unwrap();
    let options = SqliteConnectOptions::new().filename(folder.path().join("db"));
    let running = one(move || pool(options.clone().create_if_missing(true))).start().await.unwrap();
    let old = running.handle().value().clone();
    sqlx::query("create table notes (text)").execute(&old).await.unwrap();

    reload(&running).await.unwrap();

    eventually(true, async || old.is_closed()).await;
    sqlx::query("select * from notes").execute(running.handle().value()).await.unwrap();
    running.shutdown().await.unwrap();
}

#[tokio::test]
async fn a_database_in_memory_from_options_outlives_the_pools_connections() {
    let options: SqliteConnectOptions = "sqlite::memory:".parse().unwrap();
    let make = move || pool(options.clone()).options(|pool| pool.max_connections(1));
    let running = one(make).start().await.unwrap();
    let pool = running.handle().value().clone();
    sqlx::query("create table notes (id int)").execute(&pool).await.unwrap();
    pool.acquire().await.unwrap().close().await.unwrap();

    sqlx::query("select * from notes").execute(&pool).await.unwrap();
    running.shutdown().await.unwrap();
}
