//! Sign-in, a transaction, and mail that is sent only after the commit.
//!
//! Run `cargo run --example sign_in`, and then
//! `curl -i -H 'authorization: Bearer demo' -d tea localhost:3000/orders`.

use axum::Router;
use axum::http::{StatusCode, request::Parts};
use axum::routing::post;
use lifespan::axum::Server;
use lifespan::{Handle, Link, Reject, lifespan};
use sqlx::{Sqlite, SqlitePool, Transaction};

const SCHEMA: &str = "
    create table users (token text primary key, address text not null);
    create table orders (address text not null, item text not null unique);
    insert into users values ('Bearer demo', 'ada@example.com');";

type Mailer = Box<dyn Fn(String) + Send + Sync>;

#[lifespan]
struct Shop {
    #[input]
    mailer: Mailer,

    #[resource(acquire = SqlitePool::connect("sqlite::memory:").await?, release = db.close().await)]
    db: SqlitePool,

    #[hook(on_startup = _ = sqlx::raw_sql(SCHEMA).execute(db).await?)]
    schema: (),

    /// The address of whoever has signed in.
    #[per_request(acquire = sign_in(db, request).await?.ok_or(Reject::status(401))?, shared)]
    user: String,

    #[per_request(
        acquire = db.begin().await?,
        release = if outcome.is_success() { tx.commit().await? } else { tx.rollback().await? },
    )]
    tx: Transaction<'static, Sqlite>,
}

async fn sign_in(db: &SqlitePool, request: &Parts) -> sqlx::Result<Option<String>> {
    let token = request.headers.get("authorization").and_then(|token| token.to_str().ok());
    let user = sqlx::query_scalar("select address from users where token = ?");
    user.bind(token).fetch_optional(db).await
}

async fn order(
    user: shop::User<'_>,
    mut tx: shop::Tx<'_>,
    mailer: shop::Mailer<'_>,
    item: String,
) -> StatusCode {
    let mail = format!("to {}: your {item} is on its way", *user);
    Handle::spawn_after(&mailer, &tx, async move |mailer| mailer(mail));

    let insert = sqlx::query("insert into orders values (?, ?)").bind(&*user).bind(item);
    match insert.execute(&mut **tx).await {
        Ok(_) => StatusCode::CREATED,
        Err(sqlx::Error::Database(error)) if error.is_unique_violation() => StatusCode::CONFLICT,
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

fn router() -> Router<Link<Shop>> {
    Router::new().route("/orders", post(order))
}

#[lifespan::main]
async fn main() -> Result<(), lifespan::Error> {
    let shop = Shop::builder(Box::new(|mail| println!("{mail}")));
    shop.serve(Server::new("127.0.0.1:3000", router())).await
}

#[tokio::test]
async fn only_an_order_that_is_committed_gets_a_mail() -> Result<(), lifespan::Error> {
    let (outbox, sent) = std::sync::mpsc::channel();
    let shop = Shop::builder(Box::new(move |mail| outbox.send(mail).unwrap()));
    lifespan::testing::client(shop, router(), async |client, _| {
        for (token, status) in [("wrong", 401), ("demo", 201), ("demo", 409)] {
            let response = client.post("/orders").authorization_bearer(token).text("tea").await;
            assert_eq!(response.status_code(), status);
        }
    })
    .await?;
    assert_eq!(Vec::from_iter(sent.try_iter()), ["to ada@example.com: your tea is on its way"]);
    Ok(())
}
