//! Deadlines are enforced by the server. The client here enforces none.

use std::future::poll_fn;
use std::time::Duration;

use http_body_util::BodyExt;
use lifespan_tests::client::{Http1, Http2, Response, tcp};
use lifespan_tests::soon;

use crate::app::{FOREVER, Served};
use crate::grpc_service::{raw_call, server, start};

const OK: Option<&str> = Some("0");
const DEADLINE_EXCEEDED: Option<&str> = Some("4");

async fn call(served: &Served, method: &str, text: &str, timeout: Option<&str>) -> Response {
    let mut request = raw_call(method, text);
    if let Some(timeout) = timeout {
        request.headers_mut().insert("grpc-timeout", timeout.parse().unwrap());
    }
    Http2::connect(served.address()).await.unwrap().send(request).await.unwrap()
}

async fn call_a_server_with(longest: Duration, text: &str, timeout: Option<&str>) -> Response {
    let served = Served::start(|l| server().timeout(longest).on_listen(l.tell())).await;
    let response = call(&served, "Add", text, timeout).await;
    served.stop().await;
    response
}

#[tokio::test]
async fn a_method_is_dropped_at_its_deadline() {
    for timeout in ["1S", "500m", "500000u"] {
        let (served, _) = start().await;
        let response = call(&served, "Add", "wait", Some(timeout)).await;
        assert_eq!(response.header("grpc-status"), DEADLINE_EXCEEDED);
        assert_eq!(served.story.events(), ["call began", "call over"]);
        served.stop().await;
    }
}

#[tokio::test]
async fn a_response_stream_is_dropped_at_its_deadline() {
    for script in ["for ever", "without pause"] {
        let (served, _) = start().await;
        let response = call(&served, "Follow", script, Some("500m")).await;
        assert!(response.body.contains("first"), "{script}");
        assert_eq!(response.header("grpc-status"), DEADLINE_EXCEEDED);
        assert_eq!(served.story.events(), ["stream over"]);
        served.stop().await;
    }
}

#[tokio::test]
async fn a_distant_or_malformed_deadline_ends_nothing() {
    for timeout in ["1M", "1H", "99999999H", "", "n", "1", "-1n", "000000001n", "1x"] {
        let (served, _) = start().await;
        let go_on = async {
            served.story.until("call began").await;
            tokio::time::sleep(Duration::from_millis(20)).await;
            served.story.tell("go on");
        };
        let (response, ()) = tokio::join!(call(&served, "Add", "wait", Some(timeout)), go_on);
        assert_eq!(response.header("grpc-status"), OK, "{timeout:?}");
        served.stop().await;
    }
}

#[tokio::test]
async fn the_earlier_of_the_servers_and_the_clients_deadline_holds() {
    let short = Duration::from_millis(20);
    for (servers, clients) in [(short, None), (short, Some("1H")), (FOREVER, Some("20000000n"))] {
        let response = call_a_server_with(servers, "wait", clients).await;
        assert_eq!(response.header("grpc-status"), DEADLINE_EXCEEDED);
    }
    let response = call_a_server_with(Duration::MAX, "db", None).await;
    assert_eq!(response.header("grpc-status"), OK);
}

#[tokio::test]
async fn a_transaction_past_its_deadline_does_not_commit() {
    let (served, _) = start().await;
    call(&served, "Add", "in a transaction, wait", Some("1S")).await;
    assert_eq!(served.story.events().last().unwrap(), r#"end ["wait"] as Grpc(4), false"#);
    served.stop().await;
}

#[tokio::test]
async fn a_deadline_ends_a_stream_whose_client_has_stopped_reading() {
    let (served, _) = start().await;
    let (mut client, connection) =
        h2::client::handshake(tcp(served.address()).await.unwrap()).await.unwrap();
    tokio::spawn(connection);
    let (mut head, message) = raw_call("Follow", "without pause").into_parts();
    head.headers.insert("grpc-timeout", "500m".parse().unwrap());
    let (response, mut call) =
        client.send_request(hyper::Request::from_parts(head, ()), false).unwrap();
    call.send_data(message.collect().await.unwrap().to_bytes(), true).unwrap();
    let _unread = response.await.unwrap();

    served.story.until("stream over").await;
    let reset = soon("a reset", poll_fn(|cx| call.poll_reset(cx))).await;
    assert_eq!(reset.unwrap(), h2::Reason::CANCEL);
    served.stop().await;
}

/// gRPC-Web comes this way.
#[tokio::test]
async fn over_http1_a_deadline_ends_its_own_call_and_no_later_one() {
    let (served, _) = start().await;
    let mut client = Http1::connect(served.address()).await.unwrap();
    for (method, text) in [("Add", "db"), ("Follow", "a flood")] {
        let (head, message) = raw_call(method, text).into_parts();
        let message = message.collect().await.unwrap().to_bytes();
        let (path, length) = (head.uri.path(), message.len());
        let head = format!(
            "POST {path} HTTP/1.1\r\nhost: test\r\ncontent-type: application/grpc\r\n\
             grpc-timeout: 2S\r\ncontent-length: {length}\r\n\r\n"
        );
        client.send([head.as_bytes(), &message].concat()).await.unwrap();
        if method == "Add" {
            assert!(client.response().await.unwrap().body.ends_with("notes"));
            tokio::time::pause();
            tokio::time::advance(Duration::from_secs(5)).await;
            tokio::time::resume();
        }
    }
    served.story.until("stream over").await;
    served.stop().await;
}
