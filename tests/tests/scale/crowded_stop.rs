//! A stop among many connections is complete and clean. Its speed is the benchmark `crowded-stop`.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use axum::Router;
use axum::routing::get;
use lifespan::axum::Server;
use lifespan::{Stop, lifespan};
use lifespan_tests::client::Http1;
use lifespan_tests::process::Process;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::{size, this_test_alone};

#[lifespan]
struct App {
    #[resource(acquire = AtomicUsize::new(0), release = println!("released after {answers:?} answers"))]
    answers: AtomicUsize,
}

async fn slow(answers: app::Answers<'_>, stop: Stop) -> &'static str {
    println!("in flight");
    stop.await;
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    answers.fetch_add(1, Relaxed);
    "done"
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_request_is_answered_and_every_idle_connection_closed() {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();
    let Some(server) = this_test_alone() else {
        let router = Router::new().route("/", get(())).route("/slow", get(slow));
        let server = Server::new("127.0.0.1:0", router).on_listen(|at| println!("listening {at}"));
        return App::builder().serve(server).await.unwrap();
    };
    let mut server = Process::start(server);
    let address = server.address().await;

    let (mut idle, mut in_flight) = (Vec::new(), Vec::new());
    for _ in 0..size(2_000, 10_000) {
        let mut client = Http1::connect(address).await.unwrap();
        assert_eq!(client.get("/").await.unwrap().status, 200);
        idle.push(client);
    }
    for _ in 0..size(200, 1_000) {
        let mut client = Http1::connect(address).await.unwrap();
        client.send_get("/slow").await.unwrap();
        in_flight.push(client);
    }
    server.wait_for_lines("in flight", in_flight.len()).await;

    server.terminate();
    let released = format!("released after {} answers", in_flight.len());
    server.exit().await.code(0).logged(&[&released, "1 passed"]).never_said("lifespan:");
    for client in &mut in_flight {
        let response = client.response().await.unwrap();
        assert_eq!((&*response.body, response.header("connection")), ("done", Some("close")));
    }
    for client in &mut idle {
        let end = client.head().await.unwrap_err();
        assert_eq!(end.kind(), std::io::ErrorKind::UnexpectedEof, "it was closed, not reset");
    }
}
