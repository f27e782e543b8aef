//! Each worker has a runtime, which outlives the releases, and an app, which does not.

use std::collections::HashSet;
use std::future::pending;
use std::net::SocketAddr;
use std::thread;

use actix_web::App;
use actix_web::web::get;
use lifespan::actix::Server;
use lifespan::{Handle, Link, lifespan};
use lifespan_tests::client::Http1;
use lifespan_tests::soon;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::OnceCell;

use crate::support::{ANY_PORT, Events, OnDrop, SHORT, serve};

#[lifespan]
struct Pooled {
    #[input]
    database: SocketAddr,
    #[resource(acquire = OnceCell::new(), release = say_goodbye(pool).await?)]
    pool: OnceCell<TcpStream>,
}

/// Waiting for the reply needs the runtime on which the socket was opened.
async fn say_goodbye(pool: OnceCell<TcpStream>) -> std::io::Result<()> {
    let mut connection = pool.into_inner().expect("a handler has connected");
    connection.write_u8(b'X').await?;
    connection.read_u8().await.map(drop)
}

#[tokio::test]
async fn a_pooled_connection_that_a_handler_opened_closes_politely() {
    async fn query(state: Handle<'_, Pooled>) -> &'static str {
        state.pool().get_or_try_init(|| TcpStream::connect(state.database())).await.unwrap();
        "connected"
    }
    let database = TcpListener::bind(ANY_PORT).await.unwrap();
    let server = Server::new(ANY_PORT, || App::new().route("/", get().to(query)));
    let mut served = serve(Pooled::builder(database.local_addr().unwrap()), server).await;
    assert_eq!(served.get("/").await.body, "connected");

    let (mut connection, _) = database.accept().await.unwrap();
    served.begin_stop();
    assert_eq!(soon("the goodbye", connection.read_u8()).await.unwrap(), b'X');
    // Time enough for a worker that ended with its last request to be gone.
    tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    connection.write_u8(b'Y').await.unwrap();
    served.stop().await.unwrap();
}

#[lifespan]
struct Site {
    #[input]
    events: Events,
    #[resource(acquire = events.on_drop("db released"))]
    db: OnDrop,
    #[resource(acquire = events.on_drop("cache released"))]
    cache: OnDrop,
}

#[tokio::test]
async fn the_app_is_dropped_before_the_releases_and_the_runtime_after_them() {
    let server = Server::with(ANY_PORT, |link: Link<Site>| {
        let site = link.get().unwrap();
        let ended = site.events().on_drop("runtime ended");
        actix_web::rt::spawn(async move {
            let _ended = ended;
            pending::<()>().await;
        });
        App::new().app_data((site.events().on_drop("app dropped"), Handle::hold(&site)))
    });
    let events = Events::default();
    serve(Site::builder(events.clone()), server.workers(1)).await.stop().await.unwrap();
    events.wait_for("runtime ended").await;
    assert_eq!(events.all(), ["app dropped", "cache released", "db released", "runtime ended"]);
}

#[test]
fn workers_end_if_the_lifespans_runtime_does() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let events = Events::default();
    let server = Server::with(ANY_PORT, |link: Link<Site>| {
        let ended = link.get().unwrap().events().on_drop("runtime ended");
        actix_web::rt::spawn(async move {
            let _ended = ended;
            pending::<()>().await;
        });
        App::new()
    });
    let _served = runtime().block_on(serve(Site::builder(events.clone()), server));
    runtime().block_on(events.wait_for("runtime ended"));
}

#[tokio::test]
async fn connections_are_dealt_to_every_worker_and_each_has_an_actix_system() {
    async fn which() -> String {
        assert!(actix_web::rt::System::is_registered());
        format!("{:?}", thread::current().id())
    }
    let server = Server::new(ANY_PORT, || App::new().route("/", get().to(which))).workers(3);
    let served = serve(Site::builder(Events::default()), server).await;
    let mut threads = HashSet::new();
    for _ in 0..6 {
        threads.insert(served.text("/").await);
    }
    assert_eq!(threads.len(), 3, "{threads:?}");
}

#[tokio::test]
async fn a_blocked_worker_keeps_only_what_its_handler_can_reach() {
    async fn block(_db: site::Db<'_>, link: Link<Site>) -> &'static str {
        let events = link.get().unwrap().events().clone();
        events.note("blocking");
        while !events.all().contains(&"go on".into()) {
            thread::sleep(std::time::Duration::from_millis(10));
        }
        "late"
    }
    async fn touch(_cache: site::Cache<'_>) -> &'static str {
        "touched"
    }
    let app = || App::new().route("/block", get().to(block)).route("/touch", get().to(touch));
    let events = Events::default();
    let builder = Site::builder(events.clone()).stop_timeout(SHORT);
    let served = serve(builder, Server::new(ANY_PORT, app).workers(1)).await;
    let mut client = Http1::connect(served.address).await.unwrap();
    client.get("/touch").await.unwrap();
    client.send_get("/block").await.unwrap();
    events.wait_for("blocking").await;

    let error = served.stop().await.unwrap_err();
    assert!(error.failures().iter().any(|failure| failure.field() == Some("db")), "{error}");
    assert_eq!(events.all(), ["blocking", "cache released"]);
    events.note("go on");
    events.wait_for("db released").await;
}
