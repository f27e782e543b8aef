//! Requests are answered or dropped, and only then is anything released.

use std::convert::Infallible;
use std::future::pending;

use actix_web::web::{self, Bytes, get};
use actix_web::{App, HttpResponse};
use futures_util::{StreamExt, stream};
use lifespan::actix::Server;
use lifespan::{Handle, Stop, lifespan};
use lifespan_tests::client::{Frames, Http1, Http2, tcp};

use crate::support::{ANY_PORT, Events, NEVER, OnDrop, SHORT, Served, serve};

#[lifespan]
struct Site {
    #[input]
    events: Events,
    #[resource(acquire = events.on_drop("released"))]
    db: OnDrop,
}

/// These hold no handle, so only the server keeps the releases waiting.
type Untracked = web::Data<Events>;

async fn slow(events: Untracked, stop: Stop) -> &'static str {
    events.note("began");
    stop.await;
    events.note("heard the stop");
    events.wait_for("go on").await;
    "done"
}

async fn hang(events: Untracked) -> String {
    let _dropped = events.on_drop("dropped");
    events.note("began");
    pending().await
}

async fn endless(events: Untracked) -> HttpResponse {
    let dropped = events.on_drop("dropped");
    events.note("began");
    let ticks = stream::iter(["tick"]).chain(stream::pending());
    HttpResponse::Ok().streaming(ticks.map(move |tick| {
        let _ = &dropped;
        Ok::<_, Infallible>(Bytes::from(tick))
    }))
}

async fn flood(events: Untracked) -> HttpResponse {
    let dropped = events.on_drop("dropped");
    events.note("began");
    HttpResponse::Ok().streaming(stream::repeat_with(move || {
        let _ = &dropped;
        Ok::<_, Infallible>(Bytes::from_static(&[0; 4096]))
    }))
}

/// As WebSocket libraries do it: a local task reads the payload, and feeds the response's body.
async fn upgrade(site: Handle<'_, Site>, mut payload: web::Payload) -> HttpResponse {
    let (site, (replies, mut body)) = (Handle::hold(&site), tokio::sync::mpsc::unbounded_channel());
    actix_web::rt::spawn(async move {
        Handle::stopping(&site).await;
        replies.send(Bytes::from("anything else?\r\n")).unwrap();
        let last = payload.next().await.unwrap().unwrap();
        site.events().note(String::from_utf8_lossy(&last));
    });
    let body = stream::poll_fn(move |cx| body.poll_recv(cx)).map(Ok::<_, Infallible>);
    HttpResponse::SwitchingProtocols().upgrade("websocket").streaming(body)
}

async fn site(configure: fn(SiteBuilder) -> SiteBuilder) -> (Served, Events) {
    let events = Events::default();
    let data = web::Data::new(events.clone());
    let server = Server::new(ANY_PORT, move || {
        App::new()
            .app_data(data.clone())
            .route("/", get().to(async || "hello"))
            .route("/slow", get().to(slow))
            .route("/hang", get().to(hang))
            .route("/endless", get().to(endless))
            .route("/flood", get().to(flood))
            .route("/upgrade", get().to(upgrade))
    });
    let builder = Site::builder(events.clone()).stop_timeout(NEVER);
    (serve(configure(builder), server.probes()).await, events)
}

#[tokio::test]
async fn a_request_in_flight_is_answered_while_new_clients_are_refused() {
    let (mut served, events) = site(|builder| builder).await;
    let mut http1 = Http1::connect(served.address).await.unwrap();
    http1.send_get("/slow").await.unwrap();
    events.wait_for("began").await;

    served.begin_stop();
    events.wait_for("heard the stop").await;
    served.refuses().await;
    events.note("go on");
    let response = http1.response().await.unwrap();
    assert_eq!((&*response.body, response.header("connection")), ("done", Some("close")));
    drop(http1);
    served.stop().await.unwrap();
    assert_eq!(events.all(), ["began", "heard the stop", "go on", "released"]);
}

#[tokio::test]
async fn an_http2_request_in_flight_is_answered() {
    let (mut served, events) = site(|builder| builder).await;
    let http2 = Http2::connect(served.address).await.unwrap();
    let response = http2.get("/slow");
    events.wait_for("began").await;
    served.begin_stop();
    events.wait_for("heard the stop").await;
    events.note("go on");
    assert_eq!(response.await.unwrap().body, "done");
    served.stop().await.unwrap();
    assert_eq!(events.all(), ["began", "heard the stop", "go on", "released"]);
}

#[tokio::test]
async fn connections_without_a_request_do_not_hold_the_stop() {
    let (served, _) = site(|builder| builder).await;
    let mut idle = Http1::connect(served.address).await.unwrap();
    idle.get("/").await.unwrap();
    let idle_http2 = Http2::connect(served.address).await.unwrap();
    idle_http2.get("/").await.unwrap();
    let _silent = tcp(served.address).await.unwrap();
    let _silent_http2 = Frames::over(tcp(served.address).await.unwrap()).await.unwrap();
    let mut half = Http1::connect(served.address).await.unwrap();
    half.send("GET / HT").await.unwrap();

    served.stop().await.unwrap();
    assert_eq!(idle.closed().await, b"");
}

#[tokio::test]
async fn every_request_that_was_sent_before_the_stop_is_answered() {
    let (served, _) = site(|builder| builder).await;
    // Nothing is awaited here, so the server's accept loop cannot run and all are in the backlog.
    let clients = Vec::from_iter((0..50).map(|_| {
        let mut stream = std::net::TcpStream::connect(served.address).unwrap();
        std::io::Write::write_all(&mut stream, b"GET / HTTP/1.1\r\nhost: test\r\n\r\n").unwrap();
        stream
    }));
    served.stop().await.unwrap();
    for client in clients {
        assert!(std::io::read_to_string(client).unwrap().ends_with("hello"));
    }
}

#[tokio::test]
async fn draining_asks_clients_to_move_away_and_still_serves() {
    let (mut served, _) = site(|builder| builder.drain_delay(NEVER / 2)).await;
    let mut kept = Http1::connect(served.address).await.unwrap();
    assert_eq!(kept.get("/").await.unwrap().header("connection"), None);
    let mut http2 = Http2::connect(served.address).await.unwrap();
    http2.get("/").await.unwrap();

    served.begin_stop();
    http2.closed().await;
    assert_eq!(served.get("/readyz").await.status, 503);
    let last = kept.get("/").await.unwrap();
    assert_eq!((&*last.body, last.header("connection")), ("hello", Some("close")));
    kept.closed().await;
}

async fn is_dropped_at_the_deadline(path: &str) {
    let http1 = async {
        let (served, events) = site(|builder| builder.stop_timeout(SHORT)).await;
        let mut client = Http1::connect(served.address).await.unwrap();
        client.send_get(path).await.unwrap();
        events.wait_for("began").await;
        served.stop().await.unwrap();
        assert_eq!(events.all(), ["began", "dropped", "released"], "HTTP/1");
        assert!(client.response().await.is_err());
    };
    let http2 = async {
        let (served, events) = site(|builder| builder.stop_timeout(SHORT)).await;
        let client = Http2::connect(served.address).await.unwrap();
        let response = client.get(path);
        events.wait_for("began").await;
        served.stop().await.unwrap();
        assert_eq!(events.all(), ["began", "dropped", "released"], "HTTP/2");
        assert!(response.await.is_err());
    };
    tokio::join!(http1, http2);
}

#[tokio::test]
async fn a_stuck_handler_is_dropped_at_the_deadline() {
    is_dropped_at_the_deadline("/hang").await;
}

#[tokio::test]
async fn an_endless_stream_is_dropped_at_the_deadline_and_does_not_look_complete() {
    is_dropped_at_the_deadline("/endless").await;
}

#[tokio::test]
async fn a_body_that_the_client_does_not_read_is_dropped_at_the_deadline() {
    is_dropped_at_the_deadline("/flood").await;
}

#[tokio::test]
async fn an_upgraded_connection_works_in_both_directions_during_the_stop() {
    let (mut served, events) = site(|builder| builder).await;
    let mut client = Http1::connect(served.address).await.unwrap();
    let headers = "host: test\r\nconnection: upgrade\r\nupgrade: websocket";
    client.send(format!("GET /upgrade HTTP/1.1\r\n{headers}\r\n\r\n")).await.unwrap();
    assert_eq!(client.head().await.unwrap().status, 101);

    served.begin_stop();
    served.refuses().await;
    client.send("goodbye").await.unwrap();
    assert!(String::from_utf8(client.closed().await).unwrap().contains("anything else?"));
    drop(client);
    served.stop().await.unwrap();
    assert_eq!(events.all(), ["goodbye", "released"]);
}
