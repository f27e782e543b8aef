//! A service that leaves its registry while it still answers, and takes no new job while its last
//! request finishes. All on real sockets.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use lifespan::axum::Server;
use lifespan::{BoxError, Stop, Task, lifespan};
use lifespan_tests::client::{self, Http1};
use lifespan_tests::soon;
use tokio::sync::{Notify, Semaphore, oneshot};

struct Outside {
    address: SocketAddr,
    /// Each permit is a job.
    queue: Semaphore,
    request_began: Notify,
    request_may_end: Notify,
    consumer_ended: Notify,
    left: Notify,
}

/// As a registry may, it tries the service once more before it lets it go.
async fn leave(outside: &Outside) -> Result<(), BoxError> {
    assert_eq!(client::get(outside.address, "/readyz").await?.status, 503);
    assert_eq!(client::get(outside.address, "/quick").await?.status, 200);
    outside.left.notify_one();
    Ok(())
}

async fn consume(outside: &Outside, stop: Stop) {
    loop {
        tokio::select! {
            biased;
            () = &stop => return outside.consumer_ended.notify_one(),
            job = outside.queue.acquire() => job.unwrap().forget(),
        }
    }
}

#[lifespan]
struct App {
    #[input]
    outside: Arc<Outside>,
    #[hook(on_drain = leave(outside).await?)]
    registry: (),
    #[task(run = consume(outside, stop).await, stop_early)]
    consumer: Task,
}

async fn slow(outside: app::Outside<'_>) {
    outside.request_began.notify_one();
    outside.request_may_end.notified().await;
}

#[tokio::test]
async fn it_leaves_its_registry_and_its_queue_before_its_last_request_ends() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let [request_began, request_may_end, consumer_ended, left] = Default::default();
    let (address, queue) = (listener.local_addr().unwrap(), Semaphore::new(1));
    let outside = Outside { address, queue, request_began, request_may_end, consumer_ended, left };
    let (outside, (stop, stopping)) = (Arc::new(outside), oneshot::channel::<()>());
    let router = Router::new().route("/slow", get(slow)).route("/quick", get(async || ()));
    let builder = App::builder(outside.clone()).stop_on(stopping);
    let run = tokio::spawn(
        builder
            .stop_timeout(lifespan_tests::PATIENCE * 5)
            .serve(Server::new(listener, router).probes()),
    );

    let mut client = Http1::connect(address).await.unwrap();
    let answer = tokio::spawn(async move { client.get("/slow").await });
    soon("the request", outside.request_began.notified()).await;
    assert_eq!(outside.queue.available_permits(), 0, "the first job was not taken");

    drop(stop);
    soon("the registry", outside.left.notified()).await;
    soon("the consumer's end", outside.consumer_ended.notified()).await;
    outside.queue.add_permits(1);
    outside.request_may_end.notify_one();
    assert_eq!(answer.await.unwrap().unwrap().status, 200);
    run.await.unwrap().unwrap();
    assert_eq!(outside.queue.available_permits(), 1);
}
