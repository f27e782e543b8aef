//! A per-request field succeeds only with status OK, and is released before the answer.

use futures_util::stream;
use lifespan::tonic::Server;
use lifespan::{Link, lifespan};
use lifespan_tests::client::Http2;
use lifespan_tests::grpc::{Answer, Notes, NotesClient, NotesServer};
use tokio::sync::{oneshot, watch};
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

#[tokio::test]
async fn a_deadline_is_answered_while_the_acquire_or_the_rollback_hangs() {
    #[lifespan]
    struct Slow {
        #[input]
        go_on: watch::Receiver<()>,
        #[per_request(acquire = go_on.clone().changed().await?, timeout = "1h")]
        acquire: (),
        #[per_request(acquire = (), release = go_on.clone().changed().await?, release_timeout = "1h")]
        release: (),
    }

    struct Service(Link<Slow>);

    #[tonic::async_trait]
    impl Notes for Service {
        async fn add(&self, request: Request<String>) -> Answer<String> {
            match request.get_ref().as_str() {
                "acquire" => drop(self.0.per_request::<slow::Acquire>(&request).await?),
                _ => drop(self.0.per_request::<slow::Release>(&request).await?),
            }
            std::future::pending().await
        }
    }

    let (go_on, waiting) = watch::channel(());
    let ((listening, address), (stop, stopped)) = (oneshot::channel(), oneshot::channel::<()>());
    let server = Server::new(ANY_PORT, |link| NotesServer::new(Service(link)))
        .timeout(std::time::Duration::from_millis(50))
        .on_listen(|address| listening.send(address).unwrap());
    let served = tokio::spawn(Slow::builder(waiting).stop_on(stopped).serve(server));
    let client = Http2::connect(address.await.unwrap()).await.unwrap();
    for hangs in ["acquire", "release"] {
        let response = client.send(raw_call("Add", hangs)).await.unwrap();
        assert_eq!(response.header("grpc-status"), Some("4"), "{hangs}");
    }
    go_on.send(()).unwrap();
    drop((client, stop));
    served.await.unwrap().unwrap();
}
