//! Stops at random moments under load. `STOPS=200` makes a longer run.
//!
//! A client may be refused, but a request that it has sent on a connection must be answered. The
//! server waits only so long for a request, so one that the test was too slow to send is excused.

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use lifespan_tests::client::{Http1, tcp};

use crate::table::{Column, Service, assert_done, row_where};

async fn stop_repeatedly(column: Column, client: impl AsyncFn(&Service, &Cell<u32>)) {
    let stops = std::env::var("STOPS").map_or(5, |stops| stops.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(7);
    let mut total = 0;
    for _ in 0..stops {
        let mut service = column.start(&[]).await;
        let (answered, goal) = (Cell::new(0), random.u32(10..50));
        let stop = async {
            while answered.get() < goal {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            service.terminate();
        };
        tokio::join!(join_all((0..8).map(|_| client(&service, &answered))), stop);
        service.stops_cleanly_after(&[]).await.never_said("dropped");
        total += answered.get();
    }
    println!("{column}: {total} requests answered across {stops} stops");
}

/// Elsewhere a handshake can still end between the last `accept` and the `close`.
#[cfg(target_os = "linux")]
#[test]
fn no_request_on_a_new_connection_is_lost() {
    let plain = |column: &Column| !column.tls;
    row_where(plain, async |column| {
        stop_repeatedly(column, async |service, answered| {
            loop {
                let began = Instant::now();
                let Ok(stream) = tcp(service.address).await else { return };
                let response = async { column.client(stream).await?.call("/answer/hello").await };
                match response.await {
                    Ok(response) => assert_done(&response),
                    Err(error) => assert!(began.elapsed().as_secs() >= 1, "lost: {error:?}"),
                }
                answered.set(answered.get() + 1);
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
        stop_repeatedly(column, async |service, answered| {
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
                match Http1::over(stream).response().await {
                    Ok(response) => assert_done(&response),
                    Err(error) => assert!(!in_time, "lost: {error:?}"),
                }
                answered.set(answered.get() + 1);
            }
        })
        .await;
    });
}

#[test]
fn no_request_on_a_busy_kept_alive_connection_is_lost() {
    let applies = |column: &Column| !column.http2 && !column.tls;
    row_where(applies, async |column| {
        stop_repeatedly(column, async |service, answered| {
            let mut previous = Instant::now();
            let Ok(mut client) = Http1::connect(service.address).await else { return };
            loop {
                let sending = Instant::now();
                let sent = client.send_get("/answer/hello").await;
                let in_time = previous.elapsed() < Duration::from_millis(99);
                previous = sending;
                match sent.and(client.response().await) {
                    Ok(response) if response.header("connection") == Some("close") => return,
                    Ok(response) => assert_done(&response),
                    Err(error) => return assert!(!in_time, "lost: {error:?}"),
                }
                answered.set(answered.get() + 1);
            }
        })
        .await;
    });
}
