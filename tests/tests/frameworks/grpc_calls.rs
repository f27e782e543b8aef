//! Calls reach the state, errors become statuses, and the stop waits for what it should.

use std::time::Duration;

use lifespan::BoxError;
use lifespan::tonic::Server;
use lifespan_tests::client::{Frames, Http2, tcp};
use lifespan_tests::grpc::NotesClient;
use lifespan_tests::soon;
use tonic::service::Routes;
use tonic::{Code, Status};
use tower::ServiceExt;

use crate::app::{ANY_PORT, App, Served};
use crate::grpc_service::{raw_call, server, service, start};

#[tokio::test]
async fn a_method_reaches_a_field() {
    let (served, client) = start().await;
    assert_eq!(client.add("db".to_owned()).await.unwrap(), "notes");
    assert_eq!(served.stop().await, ["db released"]);
}

#[tokio::test]
async fn an_absent_field_is_unavailable() {
    let (served, client) = start().await;
    assert_eq!(client.add("cache".to_owned()).await.unwrap_err().code(), Code::Unavailable);
    served.stop().await;
}

#[tokio::test]
async fn a_request_knows_both_ends_of_its_connection() {
    let (served, _) = start().await;
    let stream = tcp(served.address()).await.unwrap();
    let ends = format!("Some({}) Some({})", stream.local_addr().unwrap(), served.address());
    let client = Http2::over(stream).await.unwrap();
    let answer = client.send(raw_call("Add", "ends")).await.unwrap().body;
    assert!(answer.ends_with(&ends), "{answer:?}");
    served.stop().await;
}

#[tokio::test]
async fn a_panic_is_internal_and_the_service_goes_on() {
    let (served, client) = start().await;
    let status = client.add("panic".to_owned()).await.unwrap_err();
    assert_eq!((status.code(), status.message()), (Code::Internal, "internal error"));
    assert_eq!(client.add("db".to_owned()).await.unwrap(), "notes");
    served.stop().await;
}

#[tokio::test]
async fn a_middleware_sends_its_status_but_no_other_errors_text() {
    type Refused = hyper::Response<tonic::body::Body>;
    async fn fail_with(error: fn() -> BoxError) -> (Code, String) {
        let failing = move |link| service(link).map_result(move |_| Err::<Refused, _>(error()));
        let served = Served::start(|l| Server::new(ANY_PORT, failing).on_listen(l.tell())).await;
        let client = NotesClient::connect(served.address()).await;
        let status = client.add(String::new()).await.unwrap_err();
        served.stop().await;
        (status.code(), status.message().to_owned())
    }

    let denied = fail_with(|| Status::permission_denied("not yours").into()).await;
    assert_eq!(denied, (Code::PermissionDenied, "not yours".into()));
    let other = fail_with(|| "the password is hunter2".into()).await;
    assert_eq!(other, (Code::Internal, "internal error".into()));
}

#[tokio::test]
async fn routes_serve_their_services_and_no_others() {
    let routes = |link| Routes::new(service(link));
    let served = Served::start(|l| Server::new(ANY_PORT, routes).on_listen(l.tell())).await;
    let client = Http2::connect(served.address()).await.unwrap();
    assert_eq!(client.send(raw_call("Add", "db")).await.unwrap().header("grpc-status"), Some("0"));

    let mut other = raw_call("Add", "db");
    *other.uri_mut() = "http://test/grpc.health.v1.Health/Check".parse().unwrap();
    assert_eq!(client.send(other).await.unwrap().header("grpc-status"), Some("12"));
    served.stop().await;
}

#[tokio::test]
async fn the_async_form_builds_from_the_state() {
    let server = Server::<App>::with_async(async |app| {
        app.story().tell(format!("building on {}", app.db()));
        Ok((ANY_PORT, service(lifespan::Handle::link(&app))))
    });
    let served = Served::start(|listeners| server.on_listen(listeners.tell())).await;
    let client = NotesClient::connect(served.address()).await;
    assert_eq!(client.add("db".to_owned()).await.unwrap(), "notes");
    assert_eq!(served.stop().await, ["building on notes", "db released"]);
}

#[tokio::test]
async fn one_connection_carries_as_many_streams_as_under_tonics_own_server() {
    let (served, client) = start().await;
    let mut streams = Vec::new();
    for _ in 0..500 {
        streams.push(soon("a stream", client.follow("for ever".to_owned())).await.unwrap());
    }
    assert_eq!(soon("a call", client.add("db".to_owned())).await.unwrap(), "notes");
    drop(streams);
    served.stop().await;
}

#[tokio::test]
async fn a_limit_on_streams_is_announced_and_a_silent_client_is_pinged() {
    const AT_MOST_SEVEN_STREAMS: [u8; 6] = [0, 3, 0, 0, 0, 7];
    let server = server().max_concurrent_streams(7);
    let server = server.http2_keepalive_interval(Duration::from_millis(10));
    let served = Served::start(|listeners| server.on_listen(listeners.tell())).await;
    let mut client = Frames::over(tcp(served.address()).await.unwrap()).await.unwrap();
    let settings = client.next_of(Frames::SETTINGS).await.unwrap();
    assert!(settings.chunks(6).any(|setting| setting == AT_MOST_SEVEN_STREAMS), "{settings:?}");
    let (kinds, mut seen) = ([Frames::PING, Frames::GOAWAY], 0);
    while !kinds.contains(&seen) {
        (seen, _) = client.next().await.unwrap();
    }
    assert_eq!(seen, Frames::PING);
    drop(client);
    served.stop().await;
}

#[tokio::test]
async fn the_stop_waits_for_a_call_in_flight() {
    let (served, client) = start().await;
    let call = tokio::spawn(async move { client.add("wait".to_owned()).await });
    served.story.until("call began").await;
    served.close_listeners().await;
    served.story.tell("go on");
    assert_eq!(call.await.unwrap().unwrap(), "notes");
    assert_eq!(served.stop().await, ["call began", "go on", "call over", "db released"]);
}

#[tokio::test]
async fn the_stop_waits_for_work_that_a_call_spawned() {
    let (served, _) = start().await;
    let mut client = Http2::connect(served.address()).await.unwrap();
    client.send(raw_call("Add", "spawn")).await.unwrap();
    served.begin_stop();
    client.closed().await;
    // Time for a stop that waits only for connections to go on.
    tokio::time::sleep(Duration::from_millis(200)).await;
    served.story.tell("go on");
    assert_eq!(served.stop().await, ["go on", "work ended", "db released"]);
}

#[tokio::test]
async fn a_stream_that_watches_the_stop_ends_with_ok() {
    let (served, client) = start().await;
    let mut texts = client.follow("until the stop".to_owned()).await.unwrap();
    assert_eq!(texts.message().await.unwrap().unwrap(), "first");
    served.begin_stop();
    assert_eq!(texts.message().await.unwrap().unwrap(), "notes is stopping");
    assert_eq!(texts.message().await.unwrap(), None);
    assert_eq!(served.stop().await, ["stream over", "db released"]);
}

#[tokio::test]
async fn a_stream_that_ignores_the_stop_is_dropped_before_the_releases() {
    let served = Served::start_with(
        |builder| builder.stop_timeout(Duration::from_secs(2)),
        |listeners| server().on_listen(listeners.tell()),
    )
    .await;
    let client = NotesClient::connect(served.address()).await;
    let mut texts = client.follow("for ever".to_owned()).await.unwrap();
    assert_eq!(texts.message().await.unwrap().unwrap(), "first");
    assert_eq!(served.stop().await, ["stream over", "db released"]);
    texts.message().await.expect_err("a stream that was cut does not look complete");
}
