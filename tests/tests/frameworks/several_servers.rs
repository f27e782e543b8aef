//! Any number of servers, of any kind, share one start and one teardown.

use axum::Router;
use lifespan::axum::Server;
use lifespan::tonic;
use lifespan_tests::client::{Http1, get};
use lifespan_tests::grpc::NotesClient;

use crate::app::{ANY_PORT, Listeners, Served, router};
use crate::grpc_service;

#[tokio::test]
async fn http_and_grpc_both_finish_before_the_one_teardown() {
    let served = Served::start(|listeners| {
        let http = Server::new(ANY_PORT, router()).on_listen(listeners.tell());
        (http, grpc_service::server().on_listen(listeners.tell()))
    })
    .await;
    let request = tokio::spawn(get(served.addresses[0], "/wait"));
    let client = NotesClient::connect(served.addresses[1]).await;
    let call = tokio::spawn(async move { client.add("wait".to_owned()).await });
    served.story.until("request began").await;
    served.story.until("call began").await;

    served.close_listeners().await;
    served.story.tell("go on");
    assert_eq!(request.await.unwrap().unwrap().body, "notes");
    assert_eq!(call.await.unwrap().unwrap(), "notes");
    let mut story = served.stop().await;
    story[3..5].sort();
    assert_eq!(story[2..], ["go on", "call over", "request ended", "db released"]);
}

#[tokio::test]
async fn http_and_grpc_share_a_port() {
    let both = |link| {
        let http: Router = router().with_state(link);
        ::tonic::service::Routes::from(http).add_service(grpc_service::service(link))
    };
    let served = Served::start(|l| tonic::Server::new(ANY_PORT, both).on_listen(l.tell())).await;
    assert_eq!(get(served.address(), "/").await.unwrap().body, "notes");
    let client = NotesClient::connect(served.address()).await;
    assert_eq!(client.add("db".to_owned()).await.unwrap(), "notes");
    served.stop().await;
}

#[tokio::test]
async fn on_a_shared_port_a_failed_http_request_gets_an_http_status() {
    async fn bug() {
        panic!("a bug")
    }
    let both = |link| {
        let http: Router = router().route("/bug", axum::routing::get(bug)).with_state(link);
        ::tonic::service::Routes::from(http).add_service(grpc_service::service(link))
    };
    let server = tonic::Server::new(ANY_PORT, both).timeout(std::time::Duration::from_millis(1));
    let served = Served::start(|listeners| server.on_listen(listeners.tell())).await;
    assert_eq!(get(served.address(), "/bug").await.unwrap().status, 500);
    assert_eq!(get(served.address(), "/wait").await.unwrap().status, 504);
    served.stop().await;
}

#[tokio::test]
async fn tuples_vectors_and_options_nest() {
    let http = |listeners: &Listeners| Server::new(ANY_PORT, router()).on_listen(listeners.tell());
    let served = Served::start(|l| {
        (vec![http(l), http(l)], Some(http(l)), None::<tonic::Server<_>>, ((), (http(l),)))
    })
    .await;
    assert_eq!(served.addresses.len(), 4);
    for address in &served.addresses {
        assert_eq!(get(*address, "/").await.unwrap().body, "notes");
    }
    assert_eq!(served.stop().await, ["db released"]);
}

#[tokio::test]
async fn if_one_cannot_bind_none_serves() {
    let listener = std::net::TcpListener::bind(ANY_PORT).unwrap();
    let address = listener.local_addr().unwrap();
    let mut early = Http1::connect(address).await.unwrap();
    early.send_get("/").await.unwrap();

    let servers =
        (Server::new(listener, router()), tonic::Server::new(address, grpc_service::service));
    let (report, story) = Served::start(|_| servers).await.failure().await;
    assert!(report.contains(&address.to_string()), "{report}");
    assert_eq!(story, ["db released"]);
    assert_eq!(early.closed().await, b"");
}
