//! Stops at random moments under load. `STOPS=200` makes a longer run.
//!
//! A client may be refused, but a request that it has sent on a connection must be answered. The
//! server waits only so long for a request, so one that the test was too slow to send is excused.
//! A stop with an excuse proves nothing, so it does not count and another is made.

use std::cell::Cell;
use std::io;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use lifespan_tests::client::{Http1, Response, tcp};
use lifespan_tests::soon;

use crate::table::{Column, Service, assert_done, row_where};

/// What the clients saw of one stop.
#[derive(Default)]
struct Round {
    answered: Cell<u32>,
    excused: Cell<bool>,
}

impl Round {
    fn record(&self, response: io::Result<Response>, sent_in_time: bool) {
        match response {
            Ok(response) => {
                assert_done(&response);
                self.answered.set(self.answered.get() + 1);
            }
            Err(error) => {
                assert!(!sent_in_time, "lost: {error:?}");
                self.excused.set(true);
            }
        }
    }
}

async fn stop_repeatedly(column: Column, client: impl AsyncFn(&Service, &Round)) {
    let wanted = std::env::var("STOPS").map_or(5, |stops| stops.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(7);
    let (mut stops, mut conclusive, mut total) = (0, 0, 0);
    while conclusive < wanted {
        assert!(stops < 10 * wanted, "only {conclusive} of {stops} stops were conclusive");
        let mut service = column.start(&[]).await;
        let (round, goal) = (Round::default(), random.u32(10..50));
        let stop = soon("enough answers", async {
            while round.answered.get() < goal {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            service.terminate();
        });
        tokio::join!(join_all((0..8).map(|_| client(&service, &round))), stop);
        service.stops_cleanly_after(&[]).await.never_said("dropped");
        stops += 1;
        if !round.excused.get() {
            conclusive += 1;
            total += round.answered.get();
        }
    }
    println!("{column}: {total} requests answered across {conclusive} conclusive stops of {stops}");
}

/// Elsewhere a handshake can still end between the last `accept` and the `close`.
#[cfg(target_os = "linux")]
#[test]
fn no_request_on_a_new_connection_is_lost() {
    let plain = |column: &Column| !column.tls;
    row_where(plain, async |column| {
        stop_repeatedly(column, async |service, round| {
            loop {
                let began = Instant::now();
                let Ok(stream) = tcp(service.address).await else { return };
                let response = async { column.client(stream).await?.call("/answer/hello").await };
                round.record(response.await, began.elapsed() < Duration::from_secs(1));
            }
        })
        .await;
    });
}

/// Loopback has no latency, so this client holds back the handshake's last packet for 1 ms. All
/// that time it is connected, and the server's backlog does not have it.
#[cfg(target_os = "linux")]
#[test]
fn no_request_is_lost_whose_handshake_was_still_on_the_wire() {
    use socket2::{Domain, Socket, Type};

    let applies = |column: &Column| !column.http2 && !column.tls;
    row_where(applies, async |column| {
        stop_repeatedly(column, async |service, round| {
            let address = service.address;
            let send = move || {
                let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
                socket.set_tcp_quickack(false).unwrap();
                let began = Instant::now();
                socket.connect(&address.into()).ok()?;
                std::thread::sleep(Duration::from_millis(1));
                let _ = socket.send(&column.request(1, "/answer/hello"));
                let in_time = began.elapsed() < Duration::from_millis(4);
                socket.set_nonblocking(true).unwrap();
                Some((socket, in_time))
            };
            while let Some((socket, in_time)) = tokio::task::spawn_blocking(send).await.unwrap() {
                let stream = tokio::net::TcpStream::from_std(socket.into()).unwrap();
                round.record(Http1::over(stream).response().await, in_time);
            }
        })
        .await;
    });
}

#[test]
fn no_request_on_a_busy_kept_alive_connection_is_lost() {
    let applies = |column: &Column| !column.http2 && !column.tls;
    row_where(applies, async |column| {
        stop_repeatedly(column, async |service, round| {
            let mut previous = Instant::now();
            let Ok(mut client) = Http1::connect(service.address).await else { return };
            loop {
                let sending = Instant::now();
                let sent = client.send_get("/answer/hello").await;
                let in_time = previous.elapsed() < Duration::from_millis(99);
                previous = sending;
                let response = sent.and(client.response().await);
                let open = response.as_ref().is_ok_and(|r| r.header("connection") != Some("close"));
                round.record(response, in_time);
                if !open {
                    return;
                }
            }
        })
        .await;
    });
}
