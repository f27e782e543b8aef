//! What actix-http leaves to its caller on HTTP/2: streams that are reset, and limits.

use std::convert::Infallible;
use std::future::pending;

use actix_web::web::{self, Bytes, Data, Payload};
use actix_web::{App, HttpResponse};
use futures_util::{FutureExt, StreamExt, stream};
use lifespan::actix::Server;
use lifespan::lifespan;
use lifespan_tests::client::{Frames, Http2, tcp};

use crate::support::{ANY_PORT, Events, SHORT, Served, serve};

#[lifespan]
struct Empty {}

async fn hang(events: Data<Events>) -> String {
    let _dropped = events.on_drop("dropped");
    events.note("running");
    pending().await
}

async fn give_up_reading(events: Data<Events>, mut body: Payload) -> String {
    assert!(body.next().now_or_never().is_none());
    hang(events).await
}

async fn quiet_stream(events: Data<Events>) -> HttpResponse {
    HttpResponse::Ok().streaming(stream::once(hang(events)).map(|s| Ok::<_, Infallible>(s.into())))
}

async fn read_late(mut body: Payload) -> Bytes {
    let mut all = Vec::new();
    while let Some(chunk) = body.next().await {
        all.extend(chunk.unwrap());
        tokio::task::yield_now().await;
    }
    all.into()
}

async fn start() -> (Served, Events) {
    let events = Events::default();
    let data = Data::new(events.clone());
    let app = move || {
        App::new()
            .app_data(data.clone())
            .route("/hang", web::to(hang))
            .route("/give_up", web::to(give_up_reading))
            .route("/quiet", web::to(quiet_stream))
            .route("/echo", web::to(read_late))
    };
    (serve(Empty::builder().stop_timeout(SHORT), Server::new(ANY_PORT, app)).await, events)
}

/// Sends a head and then `chunks` of an unfinished body, and resets the stream.
async fn is_dropped_by_a_reset(path: &str, chunks: usize) {
    let (served, events) = start().await;
    let mut client = Frames::over(tcp(served.address).await.unwrap()).await.unwrap();
    let head = [(":method", "POST"), (":scheme", "http"), (":authority", "test"), (":path", path)];
    let head = Frames::header_block(&head);
    client.send(Frames::HEADERS, Frames::END_HEADERS, 1, &head).await.unwrap();
    events.wait_for("running").await;
    for _ in 0..chunks {
        client.send(Frames::DATA, 0, 1, &[b'x'; 1000]).await.unwrap();
    }
    client.send(Frames::RST_STREAM, 0, 1, &Frames::CANCEL).await.unwrap();
    events.wait_for("dropped").await;
}

#[tokio::test]
async fn a_reset_is_seen_behind_an_unread_body() {
    is_dropped_by_a_reset("/hang", 60).await;
}

#[tokio::test]
async fn a_reset_is_seen_after_the_handler_gave_up_on_the_body() {
    is_dropped_by_a_reset("/give_up", 0).await;
}

#[tokio::test]
async fn a_reset_ends_a_response_stream_that_has_nothing_to_send() {
    is_dropped_by_a_reset("/quiet", 0).await;
}

#[tokio::test]
async fn a_body_that_is_read_ahead_arrives_whole_and_in_order() {
    let (served, _) = start().await;
    let body: String = (0..500_000).map(|number| format!("{number} ")).collect();
    let request = hyper::Request::post("http://test/echo").body(body.clone().into()).unwrap();
    let client = Http2::connect(served.address).await.unwrap();
    assert!(client.send(request).await.unwrap().body == body);
}

#[tokio::test]
async fn one_connection_cannot_ask_for_unlimited_streams_or_headers() {
    let (served, _) = start().await;
    let mut client = Frames::over(tcp(served.address).await.unwrap()).await.unwrap();
    let settings = client.next_of(Frames::SETTINGS).await.unwrap();
    let setting = |id: u8| {
        let entry = settings.chunks(6).find(|entry| entry[..2] == [0, id])?;
        Some(u32::from_be_bytes(entry[2..].try_into().unwrap()))
    };
    let (streams, header_bytes) = (setting(3), setting(6));
    assert_eq!((streams, header_bytes), (Some(200), Some(128 * 1024)));
}

#[tokio::test]
async fn bodies_that_nobody_will_read_do_not_block_the_other_streams() {
    let (served, _) = start().await;
    let client = Http2::connect(served.address).await.unwrap();
    let post = |path: &str, length| {
        let request = hyper::Request::post(format!("http://test{path}"));
        client.send(request.body(vec![b'x'; length].into()).unwrap())
    };
    // Together they are more than the connection's window.
    let _unread = [(); 4].map(|()| post("/quiet", 2 << 20));
    assert_eq!(post("/echo", 8 << 20).await.unwrap().body.len(), 8 << 20);
}
