//! A request's body arrives before its per-request fields are acquired, unless it is a stream.

use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use h2::client::ResponseFuture;
use lifespan_tests::client::{Http1, tcp};
use lifespan_tests::soon;
use tokio::time::sleep;

use crate::each_server::{KINDS, Kind, POOL, SMALL, Served};

const CHUNKED: &str = "transfer-encoding: chunked";

async fn begin(address: SocketAddr, path: &str, headers: &str, body: &str) -> Http1 {
    let mut client = Http1::connect(address).await.unwrap();
    let request = format!("POST {path} HTTP/1.1\r\nhost: test\r\n{headers}\r\n\r\n{body}");
    client.send(request).await.unwrap();
    client
}

async fn begin_http2(
    address: SocketAddr,
    path: &str,
    header: (&str, &str),
) -> (ResponseFuture, h2::SendStream<Bytes>) {
    let (client, connection) = h2::client::handshake(tcp(address).await.unwrap()).await.unwrap();
    tokio::spawn(connection);
    let request = hyper::Request::post(format!("http://test{path}")).header(header.0, header.1);
    let mut client = client.ready().await.unwrap();
    let (response, mut body) = client.send_request(request.body(()).unwrap(), false).unwrap();
    body.send_data("a".into(), false).unwrap();
    (response, body)
}

async fn assert_serves_another(served: &Served) {
    let mut client = Http1::connect(served.address).await.unwrap();
    assert_eq!(client.post("/store", "text/plain", "quick").await.unwrap().body, "quick");
}

#[tokio::test]
async fn slow_http1_uploads_take_nothing_from_the_pool() {
    let json = format!("{CHUNKED}\r\ncontent-type: application/json");
    let framings = [("content-length: 2", "a", "b"), (&json, "1\r\na\r\n", "1\r\nb\r\n0\r\n\r\n")];
    for kind in KINDS {
        let served = Served::start(kind).await;
        let mut uploads = Vec::new();
        for (headers, first, rest) in framings.repeat(POOL) {
            uploads.push((begin(served.address, "/store", headers, first).await, rest));
            served.arrival().await;
        }
        assert_serves_another(&served).await;
        assert_eq!(served.pool.available_permits(), POOL, "{kind:?}");
        for (mut upload, rest) in uploads {
            upload.send(rest).await.unwrap();
            assert_eq!(upload.response().await.unwrap().body, "ab", "{kind:?}");
        }
    }
}

#[tokio::test]
async fn slow_http2_uploads_take_nothing_from_the_pool() {
    for kind in KINDS {
        let served = Served::start(kind).await;
        let mut uploads = Vec::new();
        for header in [("content-length", "2"), ("content-type", "application/json")].repeat(POOL) {
            uploads.push(begin_http2(served.address, "/store", header).await);
            served.arrival().await;
        }
        assert_serves_another(&served).await;
        assert_eq!(served.pool.available_permits(), POOL, "{kind:?}");
        for (response, mut body) in uploads {
            body.send_data("b".into(), true).unwrap();
            let mut response = soon("a response", response).await.unwrap().into_body();
            assert_eq!(response.data().await.unwrap().unwrap(), "ab", "{kind:?}");
        }
    }
}

#[tokio::test]
async fn slow_uploads_that_may_be_streams_take_one_connection_between_them() {
    let on = async |kind| {
        let served = Served::start(kind).await;
        let mut uploads = Vec::new();
        for media_type in
            ["text/plain", "application/x-ndjson", "application/grpc+json"].repeat(POOL)
        {
            let headers = format!("{CHUNKED}\r\ncontent-type: {media_type}");
            uploads.push(begin(served.address, "/store", &headers, "1\r\na\r\n").await);
            served.arrival().await;
        }
        // Past the second for which each waits in any case.
        sleep(Duration::from_millis(1500)).await;
        assert!(served.pool.available_permits() >= POOL - 1, "{kind:?}");
        assert_serves_another(&served).await;
        for mut upload in uploads.into_iter().rev() {
            upload.send("1\r\nb\r\n0\r\n\r\n").await.unwrap();
            assert_eq!(upload.response().await.unwrap().body, "ab", "{kind:?}");
        }
    };
    futures_util::future::join_all(KINDS.map(on)).await;
}

#[tokio::test]
async fn streams_in_both_directions_are_answered_before_their_end() {
    let on = async |kind| {
        let served = Served::start(kind).await;
        let mut http1 = begin(served.address, "/echo", CHUNKED, "1\r\na\r\n").await;
        let untyped = begin_http2(served.address, "/echo", ("accept", "*/*")).await;
        let ndjson = ("content-type", "application/x-ndjson");
        let typed = begin_http2(served.address, "/echo", ndjson).await;

        assert_eq!(http1.head().await.unwrap().status, 200, "{kind:?}");
        assert_eq!(http1.chunk().await.unwrap().unwrap(), b"a");
        for (response, mut body) in [untyped, typed] {
            let mut echo = soon("a response", response).await.unwrap().into_body();
            assert_eq!(soon("an echo", echo.data()).await.unwrap().unwrap(), "a");
            body.send_data("b".into(), false).unwrap();
            assert_eq!(soon("an echo", echo.data()).await.unwrap().unwrap(), "b");
        }
        http1.send("1\r\nb\r\n").await.unwrap();
        assert_eq!(http1.chunk().await.unwrap().unwrap(), b"b");
    };
    futures_util::future::join_all(KINDS.map(on)).await;
}

#[tokio::test]
async fn a_large_body_is_not_kept_whole() {
    for kind in KINDS {
        let served = Served::start(kind).await;
        let past_the_limit = "a".repeat(2 * 1024 * 1024 + 1);
        let length = "content-length: 1000000000";
        let mut upload = begin(served.address, "/echo", length, &past_the_limit).await;
        assert_eq!(upload.head().await.unwrap().status, 200, "{kind:?}");
    }
}

#[tokio::test]
async fn a_routes_body_limit_refuses_without_waiting_for_the_rest() {
    for kind in KINDS {
        let served = Served::start(kind).await;
        let too_much = "a".repeat(SMALL + 1);
        let mut upload = begin(served.address, "/small", "content-length: 1000", &too_much).await;
        assert_eq!(upload.head().await.unwrap().status, 413, "{kind:?}");
    }
}

#[tokio::test]
async fn a_client_that_expects_100_continue_gets_it() {
    for kind in KINDS {
        let served = Served::start(kind).await;
        let headers = "content-length: 2\r\nexpect: 100-continue";
        let mut upload = begin(served.address, "/store", headers, "").await;
        assert_eq!(upload.head().await.unwrap().status, 100, "{kind:?}");
        upload.send("ab").await.unwrap();
        assert_eq!(upload.response().await.unwrap().body, "ab", "{kind:?}");
    }
}

#[tokio::test]
async fn a_broken_body_is_not_taken_for_a_whole_one() {
    for kind in [Kind::Axum, Kind::Own] {
        let served = Served::start(kind).await;
        let mut upload = begin(served.address, "/store", CHUNKED, "1\r\na\r\n").await;
        served.arrival().await;
        upload.send("no length\r\n").await.unwrap();
        assert_eq!(upload.head().await.unwrap().status, 400, "{kind:?}");
    }
}

const BRIEF: Duration = Duration::from_millis(300);
const NDJSON: &str = "transfer-encoding: chunked\r\ncontent-type: application/x-ndjson";

#[tokio::test]
async fn the_servers_upload_timeout_limits_the_wait_for_a_body() {
    let json = format!("{CHUNKED}\r\ncontent-type: application/json");
    for (kind, path) in [(Kind::Axum, "/store"), (Kind::Axum, "/layered"), (Kind::Actix, "/store")]
    {
        let served = Served::with_upload_timeout(kind, BRIEF).await;
        let mut upload = begin(served.address, path, &json, "1\r\na\r\n").await;
        let response = tokio::time::timeout(Duration::from_secs(30), upload.response()).await;
        assert_eq!(response.unwrap().unwrap().status, 400, "{kind:?}");
    }
}

#[tokio::test]
async fn a_longer_upload_timeout_outlasts_the_default() {
    let served = Served::start(Kind::Axum).await;
    let mut upload = begin(served.address, "/store", "content-length: 2", "a").await;
    served.arrival().await;
    tokio::time::pause();
    sleep(Duration::from_secs(120)).await;
    tokio::time::resume();
    upload.send("b").await.unwrap();
    assert_eq!(upload.response().await.unwrap().body, "ab");
}

#[tokio::test]
async fn a_silent_upload_loses_the_turn_but_a_stream_may_be_quiet_after_its_response() {
    for kind in [Kind::Axum, Kind::Actix] {
        let served = Served::with_upload_timeout(kind, BRIEF).await;
        let mut silent = begin(served.address, "/store", NDJSON, "1\r\na\r\n").await;
        let response = tokio::time::timeout(Duration::from_secs(30), silent.response()).await;
        assert_eq!(response.unwrap().unwrap().status, 400, "{kind:?}");

        let mut stream = begin(served.address, "/echo", NDJSON, "1\r\na\r\n").await;
        assert_eq!(stream.head().await.unwrap().status, 200, "{kind:?}");
        assert_eq!(stream.chunk().await.unwrap().unwrap(), b"a");
        sleep(BRIEF * 2).await;
        stream.send("1\r\nb\r\n").await.unwrap();
        assert_eq!(stream.chunk().await.unwrap().unwrap(), b"b");
    }
}
