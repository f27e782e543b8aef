//! The request's transaction commits before the response, and only with a success.

use axum::Router;
use axum::routing::post as on_post;
use lifespan::axum::Server;
use lifespan_tests::client::Http1;
use lifespan_tests::soon;
use sqlx::Connection;
use tokio::io::AsyncWriteExt;
use tokio::sync::oneshot;

use crate::home::{HalfSent, Home, list, post};

#[path = "../../../examples/service/main.rs"]
#[allow(dead_code, reason = "only its state is used here")]
mod example;

/// More than the pool has connections, so that any one left inside a transaction would show.
const TIMES: usize = 12;

#[tokio::test]
async fn a_note_is_committed_by_the_time_its_201_arrives() {
    let home = Home::new();
    let (_service, address) = home.start(&[]).await;
    let mut db = home.database().await;
    for count in 1..=TIMES {
        assert_eq!(post(address, "note").await, 201);
        let stored = sqlx::query("select 1 from notes").fetch_all(&mut db).await.unwrap();
        assert_eq!(stored.len(), count);
    }
}

#[tokio::test]
async fn uploads_that_stall_take_no_connection_from_the_pool() {
    let home = Home::new();
    let (_service, address) = home.start(&[]).await;
    let mut stalled = Vec::new();
    for _ in 0..TIMES {
        stalled.push(HalfSent::post(address, "stalled").await);
    }
    assert_eq!(post(address, "fine").await, 201);
}

#[tokio::test]
async fn a_commit_that_fails_is_a_500() {
    let home = Home::new();
    let (service, address) = home.start(&[]).await;
    // SQLite checks a deferred constraint only at the commit, after the handler has returned 201.
    home.sql(
        "create table orphans (note references notes deferrable initially deferred);
         create trigger doom after insert on notes when new.text = 'doomed'
         begin insert into orphans values (-1); end;",
    )
    .await;
    for _ in 0..TIMES {
        assert_eq!(post(address, "doomed").await, 500);
    }
    assert!(service.wait_for("FOREIGN KEY constraint failed").await.contains(r#"field="tx""#));
    assert_eq!(post(address, "fine").await, 201);
    assert_eq!(list(address).await, ["fine"]);
}

#[tokio::test]
async fn an_error_status_rolls_back_what_the_handler_had_written() {
    let home = Home::new();
    let (_service, address) = home.start(&[]).await;
    // The handler's first insert succeeds, and its second fails.
    home.sql(
        "create trigger full before insert on outbox
         when (select text from notes where id = new.id) = 'half'
         begin select raise(abort, 'the outbox is full'); end;",
    )
    .await;
    for _ in 0..TIMES {
        assert_eq!(post(address, "half").await, 500);
    }
    assert_eq!(post(address, "fine").await, 201);
    assert_eq!(list(address).await, ["fine"]);
}

#[tokio::test]
async fn a_client_that_leaves_in_the_middle_of_the_handler_rolls_back() {
    let home = Home::new();
    let (mut service, address) = home.start(&[]).await;
    let mut db = home.database().await;
    let lock = db.begin_with("begin immediate").await.unwrap();
    let mut request = HalfSent::post(address, "abandoned").await.finish().await;
    // The handler's insert is waiting for the lock by now, and will run once that is free.
    assert_eq!(list(address).await, [""; 0]);
    request.shutdown().await.unwrap();
    assert_eq!(Http1::over(request).closed().await, b"");
    lock.rollback().await.unwrap();

    assert_eq!(post(address, "fine").await, 201);
    service.terminate();
    service.exit().await.code(0);
    assert_eq!(home.stored().await, ["fine"]);
}

/// The example has no route that panics, so this serves its state with one that does.
#[tokio::test]
async fn a_panic_rolls_back() {
    async fn write(mut tx: example::app_state::Tx<'_>, text: String) {
        let insert = sqlx::query("insert into notes (text) values (?)").bind(&text);
        insert.execute(&mut **tx).await.unwrap();
        assert_eq!(text, "fine", "a handler's bug");
    }
    let home = Home::new();
    let config = example::Config {
        port: 0,
        database_url: format!("sqlite:{}", home.path("notes.db").display()),
        delivery_file: home.path("delivered.jsonl"),
    };
    let (listening, address) = oneshot::channel();
    let server = Server::new("127.0.0.1:0", Router::new().route("/", on_post(write)))
        .on_listen(|address| listening.send(address).unwrap());
    let (done, stop) = oneshot::channel::<()>();
    let client = async {
        let mut client = Http1::connect(soon("a port", address).await.unwrap()).await.unwrap();
        for _ in 0..TIMES {
            assert_eq!(client.post("/", "text/plain", "bug").await.unwrap().status, 500);
        }
        assert_eq!(client.post("/", "text/plain", "fine").await.unwrap().status, 200);
        drop(done);
    };
    let (served, ()) = tokio::join!(
        example::AppState::builder().with_config(config).stop_on(stop).serve(server),
        client
    );
    served.unwrap();
    assert_eq!(home.stored().await, ["fine"]);
}
