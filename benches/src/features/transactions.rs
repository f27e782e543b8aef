//! A request that reads rows in a SQLite transaction.

use anyhow::Result;
use axum::Router;
use axum::extract::{Path, State};
use axum::routing::get;
use lifespan::axum::Server;
use lifespan::lifespan;
use lifespan_resources::sqlx::transaction;
use sqlx::{Sqlite, SqliteConnection, SqlitePool, Transaction};

use crate::child::announce;
use crate::servers::{ANY_PORT, listen};

#[lifespan]
struct App {
    #[input]
    db: SqlitePool,

    #[per_request(with = transaction(db))]
    tx: Transaction<'static, Sqlite>,
}

#[tokio::main]
pub async fn serve(arguments: &[String]) -> Result<()> {
    let db = SqlitePool::connect("sqlite::memory:").await?;
    if arguments[0] == "lifespan" {
        let router = Router::new().route("/{rows}", get(with_lifespan));
        Ok(App::builder(db).serve(Server::new(ANY_PORT, router).on_listen(announce)).await?)
    } else {
        let router = Router::new().route("/{rows}", get(by_hand)).with_state(db);
        Ok(axum::serve(listen().await?, router).await?)
    }
}

async fn with_lifespan(mut tx: app::Tx<'_>, Path(rows): Path<i64>) -> String {
    read(&mut tx, rows).await
}

async fn by_hand(State(db): State<SqlitePool>, Path(rows): Path<i64>) -> String {
    let mut tx = db.begin().await.expect("the database is up");
    let answer = read(&mut tx, rows).await;
    tx.commit().await.expect("the database is up");
    answer
}

async fn read(tx: &mut SqliteConnection, rows: i64) -> String {
    let count = "with numbers(n) as (select 1 union all select n + 1 from numbers limit ?)
                 select n from numbers";
    let rows = sqlx::query(count).bind(rows).fetch_all(tx).await;
    rows.expect("the database is up").len().to_string()
}
