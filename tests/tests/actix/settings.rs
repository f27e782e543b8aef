//! The settings that only actix-web's server has.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use actix_web::web::{self, Bytes};
use actix_web::{App, HttpRequest, HttpResponse};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use lifespan::actix::Server;
use lifespan::{Link, lifespan};
use lifespan_tests::client::{Http1, tcp};
use tokio::io::AsyncWriteExt;

use crate::support::{ANY_PORT, Events, serve};

#[lifespan]
struct Site {
    #[input]
    events: Events,
}

#[tokio::test]
async fn a_worker_has_no_more_blocking_threads_than_it_is_given() {
    async fn count_threads() -> String {
        let block = || {
            thread::sleep(Duration::from_millis(50));
            thread::current().id()
        };
        let threads = join_all([block; 6].map(web::block)).await;
        threads.into_iter().map(Result::unwrap).collect::<HashSet<_>>().len().to_string()
    }
    let server = Server::new(ANY_PORT, || App::new().route("/", web::to(count_threads)));
    let served =
        serve(Site::builder(Events::default()), server.worker_max_blocking_threads(1)).await;
    assert_eq!(served.get("/").await.body, "1");
}

#[tokio::test]
async fn the_write_buffer_takes_a_response_that_its_client_does_not_read() {
    /// 32 MiB, which is more than a socket's own buffers take.
    async fn large(link: Link<Site>) -> HttpResponse {
        let taken = link.get().unwrap().events().on_drop("taken");
        let chunks = stream::repeat(Bytes::from_static(&[0; 8192])).take(4096);
        HttpResponse::Ok().streaming(chunks.map(move |chunk| {
            let _until_the_end = &taken;
            Ok::<_, Infallible>(chunk)
        }))
    }
    let (events, app) = (Events::default(), || App::new().route("/", web::to(large)));
    let server = Server::new(ANY_PORT, app).h1_write_buffer_size(64 << 20);
    let served = serve(Site::builder(events.clone()), server).await;
    let mut client = Http1::connect(served.address).await.unwrap();
    client.send_get("/").await.unwrap();
    events.wait_for("taken").await;
}

#[tokio::test]
async fn a_client_whose_body_is_not_read_has_the_disconnect_timeout_to_stop_sending() {
    let limit = Duration::from_secs(3);
    let server = Server::new(ANY_PORT, App::new).client_disconnect_timeout(limit);
    let served = serve(Site::builder(Events::default()), server).await;
    let (mut client, began) = (Http1::connect(served.address).await.unwrap(), Instant::now());
    client.send("POST / HTTP/1.1\r\nhost: test\r\ncontent-length: 9\r\n\r\na").await.unwrap();
    assert_eq!(client.response().await.unwrap().status, 404);
    client.closed().await;
    // actix-http's clock can be half a second behind.
    assert!(began.elapsed() >= limit * 2 / 3, "{:?}", began.elapsed());
}

#[tokio::test]
async fn on_connect_gives_each_connection_its_data() {
    let number = async |request: HttpRequest| request.conn_data::<u32>().unwrap().to_string();
    let next = AtomicU32::new(0);
    let server = Server::new(ANY_PORT, move || App::new().route("/", web::to(number)))
        .on_connect(move |_, data| _ = data.insert(next.fetch_add(1, Relaxed)));
    let served = serve(Site::builder(Events::default()), server).await;
    let mut client = Http1::connect(served.address).await.unwrap();
    let first = client.get("/").await.unwrap().body;
    assert_ne!(served.get("/").await.body, first);
    assert_eq!(client.get("/").await.unwrap().body, first);
}

#[tokio::test]
async fn a_quiet_stream_ends_when_its_client_leaves() {
    async fn quiet(link: Link<Site>) -> HttpResponse {
        let dropped = link.get().unwrap().events().on_drop("dropped");
        HttpResponse::Ok().streaming(stream::pending().map(move |chunk: Bytes| {
            let _until_the_end = &dropped;
            Ok::<_, Infallible>(chunk)
        }))
    }
    let (events, app) = (Events::default(), || App::new().route("/", web::to(quiet)));
    let served = serve(Site::builder(events.clone()), Server::new(ANY_PORT, app)).await;
    let mut client = Http1::connect(served.address).await.unwrap();
    client.send_get("/").await.unwrap();
    client.head().await.unwrap();
    drop(client);
    events.wait_for("dropped").await;
}

#[tokio::test]
async fn with_allow_half_close_a_handler_outlasts_its_client() {
    async fn slow(link: Link<Site>) -> &'static str {
        tokio::time::sleep(Duration::from_millis(300)).await;
        link.get().unwrap().events().note("finished");
        "done"
    }
    let (events, app) = (Events::default(), || App::new().route("/", web::to(slow)));
    let server = Server::new(ANY_PORT, app).allow_half_close();
    let served = serve(Site::builder(events.clone()), server).await;
    let mut client = tcp(served.address).await.unwrap();
    client.write_all(b"GET / HTTP/1.1\r\nhost: test\r\n\r\n").await.unwrap();
    drop(client);
    events.wait_for("finished").await;
}
