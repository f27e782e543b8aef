//! Clients that stop reading an HTTP/2 stream, or vanish. The limits are long, so the handlers
//! pause the clock of their runtime, which under actix is the worker's.

use std::convert::Infallible;
use std::future::{pending, poll_fn};
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use lifespan_tests::client::{Frames, tcp};
use lifespan_tests::soon;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use crate::in_process::App;
use crate::table::{Column, row_where};

/// Tells for how many minutes it lived.
struct Lifetime(Instant, mpsc::UnboundedSender<u64>);

impl Drop for Lifetime {
    fn drop(&mut self) {
        let _ = self.1.send((self.0.elapsed().as_secs() + 30) / 60);
    }
}

/// Sends `chunks` of a megabyte, and ends after 15 minutes. Time passes quickly, but in steps,
/// so that a client has real time to answer a ping.
fn body(
    chunks: usize,
    ended: mpsc::UnboundedSender<u64>,
) -> BoxStream<'static, Result<Bytes, Infallible>> {
    tokio::time::pause();
    let lifetime = Lifetime(Instant::now(), ended);
    tokio::spawn(async {
        loop {
            sleep(Duration::from_secs(1)).await;
            std::thread::sleep(Duration::from_millis(5));
        }
    });
    let chunks =
        stream::repeat(Bytes::from(vec![0; 1 << 20])).take(chunks).chain(stream::pending());
    let chunks = chunks.take_until(sleep(Duration::from_secs(15 * 60))).map(move |chunk| {
        let _ = &lifetime;
        Ok(chunk)
    });
    chunks.boxed()
}

/// Serves one [`body`] on a thread of its own, so that the test's clock runs normally.
fn serve(column: Column, chunks: usize) -> (SocketAddr, mpsc::UnboundedReceiver<u64>) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let (ended, minutes) = mpsc::unbounded_channel();
    let test = ended.clone();
    let body = move || body(chunks, ended.clone());
    let serve = async move {
        let builder = App::builder().stop_on(pending::<()>());
        if column.framework == "actix" {
            let respond =
                move || std::future::ready(actix_web::HttpResponse::Ok().streaming(body()));
            let app =
                move || actix_web::App::new().default_service(actix_web::web::to(respond.clone()));
            return builder.serve(lifespan::actix::Server::new(listener, app).workers(1)).await;
        }
        let router =
            axum::Router::new().fallback(async move || axum::body::Body::from_stream(body()));
        if column.is_grpc() {
            builder.serve(lifespan::tonic::Server::new(listener, |_| router)).await
        } else {
            builder.serve(lifespan::axum::Server::with(listener, |_| router)).await
        }
    };
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            tokio::select! {
                ended = serve => ended.unwrap(),
                () = test.closed() => {}
            }
        });
    });
    (address, minutes)
}

fn http2(column: &Column) -> bool {
    column.http2 && column.is_plain()
}

/// A request from a client that answers pings.
async fn request(address: SocketAddr) -> (h2::RecvStream, h2::SendStream<Bytes>) {
    let (mut client, connection) =
        h2::client::handshake(tcp(address).await.unwrap()).await.unwrap();
    tokio::spawn(connection);
    let request = hyper::Request::get("http://test/").body(()).unwrap();
    let (response, sending) = client.send_request(request, true).unwrap();
    (response.await.unwrap().into_body(), sending)
}

#[test]
fn a_stream_that_its_client_does_not_read_is_ended() {
    row_where(http2, async |column| {
        let (address, mut minutes) = serve(column, usize::MAX);
        let (mut unread, mut sending) = request(address).await;
        assert_eq!(soon("the body's drop", minutes.recv()).await, Some(11));

        let _ = soon("the stream's end", poll_fn(|cx| sending.poll_reset(cx))).await;
        while unread.data().await.expect("a cut body must not look complete").is_ok() {}
    });
}

#[test]
fn a_quiet_stream_lives_for_as_long_as_its_client_answers() {
    row_where(http2, async |column| {
        let (address, mut minutes) = serve(column, 1);
        let (mut body, _sending) = request(address).await;
        while let Some(chunk) = soon("a chunk", body.data()).await {
            body.flow_control().release_capacity(chunk.unwrap().len()).unwrap();
        }
        assert_eq!(soon("the body's drop", minutes.recv()).await, Some(15));
    });
}

#[test]
fn an_http2_client_that_answers_nothing_loses_its_stream() {
    row_where(http2, async |column| {
        let (address, mut minutes) = serve(column, 0);
        let mut client = Frames::over(tcp(address).await.unwrap()).await.unwrap();
        client.write(&column.request(1, "/")).await.unwrap();
        assert_eq!(soon("the body's drop", minutes.recv()).await, Some(11));
    });
}

/// HTTP/1 has no pings, so the kernel must ask.
#[cfg(target_os = "linux")]
#[test]
fn the_kernel_probes_every_quiet_connection() {
    const KEEP_ALIVE_TIMER: &str = "02:";

    row_where(Column::is_plain, async |column| {
        let service = column.start(&[]).await;
        let stream = tcp(service.address).await.unwrap();
        let ports = [service.address, stream.local_addr().unwrap()];
        let [servers, clients] = ports.map(|address| format!(":{:04X}", address.port()));
        let mut client = column.client(stream).await.unwrap();
        client.hello().await;

        let is_probed = |socket: &str| {
            let fields: Vec<_> = socket.split_whitespace().collect();
            fields[1].ends_with(&servers)
                && fields[2].ends_with(&clients)
                && fields[5].starts_with(KEEP_ALIVE_TIMER)
        };
        soon("a keep-alive timer", async {
            while !std::fs::read_to_string("/proc/net/tcp").unwrap().lines().any(is_probed) {
                sleep(Duration::from_millis(50)).await;
            }
        })
        .await;
    });
}
