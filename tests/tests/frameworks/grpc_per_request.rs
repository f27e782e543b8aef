//! A per-request field succeeds only with status OK, and is released before the answer.

use futures_util::stream;
use lifespan::tonic::Server;
use lifespan_tests::client::Http2;
use lifespan_tests::grpc::NotesClient;
use tonic::service::interceptor::InterceptedService;
use tonic::{Code, Request};

use crate::app::{ANY_PORT, Served, User};
use crate::grpc_service::{raw_call, service, start};

const BEGIN: &str = "begin /notes.Notes/Add for nobody";

#[tokio::test]
async fn the_outcome_follows_the_status() {
    for (script, code, end) in [
        ("hello", Code::Ok, r#"end ["hello"] as Grpc(0), true"#),
        ("refuse", Code::AlreadyExists, r#"end ["refuse"] as Grpc(6), false"#),
        ("panic", Code::Internal, r#"end ["panic"] as Panicked, false"#),
        ("again", Code::Internal, r#"end ["again"] as Grpc(13), false"#),
    ] {
        let (served, client) = start().await;
        let answer = client.add(format!("in a transaction, {script}")).await;
        assert_eq!(answer.map_or_else(|status| status.code(), |_| Code::Ok), code, "{script}");
        assert_eq!(served.story.events(), [BEGIN, end]);
        served.stop().await;
    }
}

#[tokio::test]
async fn a_failed_commit_is_internal() {
    let (served, client) = start().await;
    let status = client.add("in a transaction, conflict".to_owned()).await.unwrap_err();
    assert_eq!(status.code(), Code::Internal);
    assert!(!status.message().contains("secret"), "{status}");
    served.stop().await;
}

#[tokio::test]
async fn a_client_that_leaves_cancels_the_call() {
    let (served, _) = start().await;
    let client = Http2::connect(served.address()).await.unwrap();
    let call = client.send(raw_call("Add", "in a transaction, wait"));
    served.story.until("call began").await;
    drop((call, client));
    let end = r#"end ["wait"] as Cancelled, false"#;
    assert_eq!(served.stop().await, [BEGIN, "call began", "call over", end, "db released"]);
}

#[tokio::test]
async fn it_lasts_through_a_clients_stream() {
    let (served, client) = start().await;
    assert_eq!(client.import(stream::iter(["a".into(), "b".into()])).await.unwrap(), "2");
    let story = ["begin /notes.Notes/Import for nobody", r#"end ["a", "b"] as Grpc(0), true"#];
    assert_eq!(served.story.events(), story);
    served.stop().await;
}

#[tokio::test]
async fn its_acquire_sees_what_an_interceptor_added() {
    let signed_in = |link| {
        InterceptedService::new(service(link), |mut request: Request<()>| {
            request.extensions_mut().insert(User("admin".into()));
            Ok(request)
        })
    };
    let served = Served::start(|l| Server::new(ANY_PORT, signed_in).on_listen(l.tell())).await;
    let client = NotesClient::connect(served.address()).await;
    client.add("in a transaction, hello".to_owned()).await.unwrap();
    assert_eq!(served.story.events()[0], "begin /notes.Notes/Add for admin");
    served.stop().await;
}
