//! A real Redis and a real PostgreSQL are killed and restarted under clients that never reconnect.

use std::io;
use std::net::SocketAddr;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use lifespan::axum::Server;
use lifespan::{Action, Builder, Cx, Event, Lifespan, Link, lifespan};
use lifespan_tests::{Events, client};
use sqlx::{Connection, PgConnection};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::daemons::Daemon;
use crate::served::{ANY_PORT, Served, until};

/// A service, and what its events have said since it was ready.
struct Watched {
    served: Served,
    events: Events,
}

impl Watched {
    async fn start<A: Lifespan>(builder: impl Into<Builder<A>>, router: Router<Link<A>>) -> Self {
        let events = Events::default();
        let log = events.clone();
        let builder = builder.into().on_event(move |event| match event {
            Event::Status { field, to, .. } => log.push(format!("{field} is {to}")),
            Event::Setback { failure, .. } | Event::Retry { failure, .. } => {
                log.push(format!("{} {} failed", failure.field().unwrap(), failure.action()));
            }
            Event::Replaced { field, is_absent: true, .. } => {
                log.push(format!("{field} is absent"))
            }
            Event::Replaced { field, .. } => log.push(format!("{field} is replaced")),
            Event::Step { field, action: Action::Release, .. } => {
                log.push(format!("{field} is released"))
            }
            _ => {}
        });
        let watched = Self {
            served: Served::start(builder, Server::new(ANY_PORT, router).probes()).await,
            events,
        };
        assert_eq!(watched.get("/readyz").await.0, 200);
        watched.events.take();
        watched
    }

    async fn get(&self, path: &str) -> (u16, String) {
        let response = client::get(self.served.address, path).await.unwrap();
        (response.status, response.body)
    }

    async fn wait_for_health(&self, code: u16, field: &str, status: &str) {
        let entry = format!("{field:?}:{status:?}");
        until(&format!("{code} with {entry}"), async || {
            let ready = self.get("/readyz").await;
            ready.0 == code && ready.1.contains(&entry)
        })
        .await;
        assert_eq!(self.get("/livez").await.0, 200);
    }

    /// Waits for these events, and expects no other kind since the last call. Retries repeat.
    async fn expect(&self, expected: &[&str]) {
        for event in expected {
            self.events.wait_for(event).await;
        }
        let events = self.events.take();
        println!("{events:?}");
        let is_expected =
            |event: &String| expected.contains(&&**event) || event.ends_with("acquire failed");
        assert!(events.iter().all(is_expected), "{events:?}");
    }
}

/// One connection to Redis, in the usual shape: a client, and a driver that owns the socket.
struct Redis(mpsc::Sender<oneshot::Sender<String>>);

impl Redis {
    async fn connect(address: SocketAddr, cx: &Cx<'_>) -> io::Result<Self> {
        let (reader, mut writer) = TcpStream::connect(address).await?.into_split();
        let mut lines = BufReader::new(reader).lines();
        let (client, mut callers) = mpsc::channel::<oneshot::Sender<String>>(1);
        cx.spawn(async move {
            let closed = || io::Error::other("Redis closed the connection");
            loop {
                let caller = tokio::select! {
                    caller = callers.recv() => caller,
                    _ = lines.next_line() => return Err(closed()),
                };
                let Some(caller) = caller else { return Ok(()) };
                writer.write_all(b"INCR visits\r\n").await?;
                let _ = caller.send(lines.next_line().await?.ok_or_else(closed)?);
            }
        });
        Ok(Self(client))
    }

    async fn count_visit(&self) -> String {
        let (caller, reply) = oneshot::channel();
        self.0.send(caller).await.unwrap();
        reply.await.unwrap()
    }
}

#[tokio::test]
#[ignore = "needs Redis; .ci/reloading runs it"]
async fn a_required_redis_makes_the_service_unready_until_it_is_back() {
    #[lifespan]
    struct App {
        #[input]
        address: SocketAddr,
        #[resource(acquire = Redis::connect(*address, cx).await?, on_error = restart)]
        redis: Redis,
    }
    async fn visit(redis: app::Redis<'_>) -> String {
        redis.count_visit().await
    }
    let mut redis = Daemon::redis().await;
    let service =
        Watched::start(App::builder(redis.address), Router::new().route("/", get(visit))).await;
    for _ in 0..2 {
        assert_eq!(service.get("/").await, (200, ":1".into()));

        redis.kill();
        service.expect(&["redis helper failed", "redis is failing", "redis acquire failed"]).await;
        service.wait_for_health(503, "redis", "failing").await;
        assert_eq!(service.get("/").await.0, 503);

        redis.start().await;
        service.expect(&["redis is replaced", "redis is up", "redis is released"]).await;
        service.wait_for_health(200, "redis", "up").await;
    }
    service.served.stop().await;
}

#[tokio::test]
#[ignore = "needs Redis; .ci/reloading runs it"]
async fn an_optional_redis_turns_none_and_what_was_built_from_it_follows() {
    #[lifespan]
    struct App {
        #[input]
        address: SocketAddr,
        #[resource(acquire = Redis::connect(*address, cx).await?, on_error = degrade)]
        cache: Option<Redis>,
        #[resource(acquire = if cache.is_some() { "cached" } else { "direct" }, on_change = rebuild)]
        mode: &'static str,
    }
    async fn visit(cache: Option<app::Cache<'_>>, mode: app::Mode<'_>) -> String {
        match cache {
            Some(cache) => format!("{} {}", *mode, cache.count_visit().await),
            None => mode.to_string(),
        }
    }
    let mut redis = Daemon::redis().await;
    let service =
        Watched::start(App::builder(redis.address), Router::new().route("/", get(visit))).await;
    for _ in 0..2 {
        assert_eq!(service.get("/").await, (200, "cached :1".into()));

        redis.kill();
        service
            .expect(&[
                "cache helper failed",
                "cache is degraded",
                "cache is absent",
                "mode is degraded",
                "mode is up",
                "mode is replaced",
                "mode is released",
                "cache is released",
                "cache acquire failed",
            ])
            .await;
        service.wait_for_health(200, "cache", "degraded").await;
        assert_eq!(service.get("/").await, (200, "direct".into()));

        redis.start().await;
        service
            .expect(&["cache is replaced", "mode is replaced", "cache is up", "mode is released"])
            .await;
        service.wait_for_health(200, "cache", "up").await;
    }
    service.served.stop().await;
}

/// A `PgConnection` has no driver to end, so it takes three failed checks, 10 s apart.
#[tokio::test]
#[ignore = "needs PostgreSQL; .ci/reloading runs it"]
async fn a_single_postgres_connection_is_replaced_once_its_checks_keep_failing() {
    #[lifespan]
    struct App {
        #[input]
        url: String,
        #[resource(
            acquire = Mutex::new(PgConnection::connect(url).await?),
            check = db.lock().await.ping().await?,
            on_error = restart,
        )]
        db: Mutex<PgConnection>,
    }
    async fn select(db: app::Db<'_>) -> StatusCode {
        let selected = sqlx::query("select 1").execute(&mut *db.lock().await).await;
        selected.map_or(StatusCode::INTERNAL_SERVER_ERROR, |_| StatusCode::OK)
    }
    let mut postgres = Daemon::postgres().await;
    let builder = App::builder(postgres.admin_url("postgres"));
    let service = Watched::start(builder, Router::new().route("/", get(select))).await;
    assert_eq!(service.get("/").await.0, 200);

    postgres.kill();
    service.wait_for_health(503, "db", "failing").await;
    service.expect(&["db check failed", "db is failing", "db acquire failed"]).await;
    assert_eq!(service.get("/").await.0, 500, "the old value stays until there is a new one");

    postgres.start().await;
    service.expect(&["db is replaced", "db is up", "db is released"]).await;
    service.wait_for_health(200, "db", "up").await;
    assert_eq!(service.get("/").await.0, 200);
    service.served.stop().await;
}
