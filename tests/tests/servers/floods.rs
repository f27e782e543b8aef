//! A flood from one client, against a process with few file descriptors and little memory.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use lifespan_tests::client::{Http1, Response, get, tcp};
use lifespan_tests::process::command;
use lifespan_tests::soon;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::rustls::ClientConnection;

use crate::table::{Column, SHORT_STOP, Service, own_address, row_where};

/// More clients than the service has file descriptors.
const FLOOD: usize = 160;

async fn confined(column: Column, arguments: &[&str]) -> Service {
    // This process holds the floods of all columns at once.
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    let _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);

    let (fixture, mut limited) = (column.command(), command("sh"));
    // 1.5 GiB of address space, most of which is for the stacks of 512 blocking threads.
    limited.args(["-c", r#"ulimit -n 128 && ulimit -v 1572864; exec "$@""#, "sh"]);
    limited.env("MALLOC_ARENA_MAX", "1").arg(fixture.get_program()).args(fixture.get_args());
    limited.arg(column.server(own_address())).arg("patient=yes").args(arguments);
    column.launch(limited).await
}

async fn flood(service: &Service, clients: usize, bytes: &[u8]) -> Vec<TcpStream> {
    let mut flood = Vec::new();
    for _ in 0..clients {
        flood.push(tcp(service.address).await.unwrap());
        flood.last_mut().unwrap().write_all(bytes).await.unwrap();
    }
    flood
}

async fn until_done(mut client: TcpStream) {
    let mut received = Vec::new();
    while !received.windows(4).any(|text| text == b"done") {
        assert_ne!(soon("a response", client.read_buf(&mut received)).await.unwrap(), 0);
    }
}

#[test]
fn silent_clients_take_neither_all_descriptors_nor_the_probes() {
    row_where(
        |column| column.flavor == "multi_thread",
        async |column| {
            let service = confined(column, &[]).await;
            let opens_files = service.begin("/answer/open_files").await;
            service.wait_for("request begins").await;

            let _flood = flood(&service, FLOOD, b"").await;
            service.wait_for("too many connections").await;
            service.go();
            opens_files.succeeds().await;

            let _more = flood(&service, FLOOD, b"").await;
            assert_eq!(service.connect().await.get("/livez").await.unwrap().status, 200);
            assert!(!service.output().has("cannot accept"));
        },
    );
}

#[test]
fn busy_clients_wait_their_turn_and_a_probe_server_still_answers() {
    row_where(Column::is_plain, async |column| {
        let mut service = confined(column, &["server=probes@127.0.0.1:0", "no_probes=yes"]).await;
        let [probes, address] = service.addresses().await;
        service.address = address;
        let flood = flood(&service, FLOOD, &column.first_request("/answer/wait")).await;
        service.wait_for("too many connections").await;
        assert_eq!(get(probes, "/readyz").await.unwrap().status, 200);

        // Those beyond the cap have reached the process, so the stop answers them too.
        service.terminate();
        service.wait_for("cause=SIGTERM").await;
        service.go();
        for client in flood {
            until_done(client).await;
        }
        service.stops_cleanly_after(&[]).await.never_said("cannot accept");
    });
}

/// A spare seat gives its client a second to ask, which a busy machine may miss. So this tries again.
async fn get_at_the_cap(column: Column, service: &Service, path: &str) -> Response {
    let get = async || column.client(tcp(service.address).await?).await?.get(path).await;
    soon("a response at the cap", async {
        loop {
            if let Ok(response) = get().await {
                return response;
            }
        }
    })
    .await
}

async fn only_probes_are_answered(column: Column, service: &Service) {
    for probe in ["/livez", "/readyz"] {
        assert_eq!(get_at_the_cap(column, service, probe).await.status, 200);
    }
    let refusal = get_at_the_cap(column, service, "/answer/hello").await;
    assert_eq!((refusal.status, refusal.header("retry-after")), (503, Some("1")));
    service.wait_for("the connections are all busy").await;
}

#[test]
fn behind_a_flood_of_busy_clients_probes_answer_on_the_same_port() {
    row_where(Column::is_plain, async |column| {
        let service = confined(column, &[]).await;
        let opens_files = service.begin("/answer/open_files").await;
        service.wait_for("request begins").await;
        let mut flood = flood(&service, FLOOD, &column.first_request("/answer/wait")).await;
        only_probes_are_answered(column, &service).await;

        service.go();
        opens_files.succeeds().await;
        until_done(flood.swap_remove(0)).await;
        drop(flood);
        assert!(!service.output().has("cannot accept"));
    });
}

#[test]
fn they_answer_at_the_cap_over_tls_too() {
    row_where(
        |column| column.tls && column.flavor == "multi_thread",
        async |column| {
            let service = column.start(&["max_connections=1"]).await;
            let waiting = service.begin_waiting().await;
            only_probes_are_answered(column, &service).await;
            service.go();
            waiting.succeeds().await;
        },
    );
}

#[test]
fn clients_that_the_cap_keeps_waiting_to_the_end_are_reported() {
    row_where(Column::is_plain, async |column| {
        let mut service =
            confined(column, &["max_connections=2", "no_probes=yes", SHORT_STOP]).await;
        let _flood = flood(&service, 4, &column.first_request("/answer/wait")).await;
        service.wait_for_lines("request begins", 2).await;
        service.terminate();
        let exit = service.stops_cleanly_after(&["queued connections dropped"]).await;
        // The third had been accepted, so it would be lost even if the socket were inherited.
        assert_eq!(exit.output.lines_with("request begins").count(), 3);
    });
}

#[test]
fn handshakes_that_stall_after_their_hello_are_capped_and_keep_nobody_out() {
    row_where(
        |column| column.tls && column.flavor == "multi_thread",
        async |column| {
            let service = confined(column, &["max_tls_handshakes=4"]).await;
            let mut hello = Vec::new();
            let client = ClientConnection::new(column.tls_config(), "test".try_into().unwrap());
            client.unwrap().write_tls(&mut hello).unwrap();
            let flood = flood(&service, 12, &hello).await;

            let closed = flood.into_iter().map(async |client| Http1::over(client).closed().await);
            let mut closed: FuturesUnordered<_> = closed.collect();
            for _ in 4..12 {
                assert_ne!(closed.next().await.unwrap(), b"", "each has had its turn");
            }
            assert_eq!(service.connect().await.get("/livez").await.unwrap().status, 200);
        },
    );
}

#[test]
fn one_http2_connection_can_make_actix_hold_only_a_few_mebibytes_of_bodies() {
    row_where(
        |column| column.is_plain() && column.http2 && column.framework == "actix",
        async |column| {
            let service = confined(column, &[]).await;
            let (mut client, connection) =
                h2::client::handshake(service.stream().await).await.unwrap();
            tokio::spawn(connection);
            let sent = Arc::new(AtomicUsize::new(0));
            for _ in 0..200 {
                client = client.ready().await.unwrap();
                let request = hyper::Request::post("http://test/answer/wait").body(()).unwrap();
                let (response, body) = client.send_request(request, false).unwrap();
                tokio::spawn(futures_util::future::join(response, send_body(body, sent.clone())));
            }
            service.wait_for_lines("request begins", 200).await;

            let mut before = 0;
            while before == 0 || before != sent.load(Relaxed) {
                before = sent.load(Relaxed);
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            assert!(before < 8 << 20, "it took {before} bytes");
        },
    );
}

/// Counts the bytes for which the server has given room. It stops at 1 MiB.
async fn send_body(mut body: h2::SendStream<Bytes>, sent: Arc<AtomicUsize>) {
    static FRAME: [u8; 16_384] = [0; _];
    for _ in 0..64 {
        body.reserve_capacity(FRAME.len());
        let Some(Ok(room)) = poll_fn(|cx| body.poll_capacity(cx)).await else { return };
        let frame = Bytes::from_static(&FRAME[..room.min(FRAME.len())]);
        sent.fetch_add(frame.len(), Relaxed);
        body.send_data(frame, false).unwrap();
    }
    // Dropping it would reset the stream.
    std::future::pending().await
}

#[test]
#[cfg(target_os = "linux")]
fn actix_workers_have_512_blocking_threads_between_them() {
    row_where(
        |column| column.is_plain() && column.framework == "actix" && !column.http2,
        async |column| {
            let service = confined(column, &[]).await;
            // One for each worker.
            for mut client in [service.connect().await, service.connect().await] {
                for _ in 0..300 {
                    client.call("/answer/detach_blocking").await.unwrap();
                }
            }
            let threads =
                std::fs::read_dir(format!("/proc/{}/task", service.id())).unwrap().count();
            assert!((512..530).contains(&threads), "it has {threads} threads");
        },
    );
}
