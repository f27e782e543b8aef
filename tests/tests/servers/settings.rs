//! Each setting, on each framework that has it.

use std::convert::Infallible;
use std::future::pending;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::ConnectInfo;
use axum::routing::any;
use futures_util::stream;
use lifespan::{Peer, Servers};
use lifespan_tests::client::{Frames, Http1, Http2, tcp};
use lifespan_tests::soon;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::time::sleep;

use crate::in_process::App;

const BRIEF: Duration = Duration::from_millis(300);

async fn slow() -> &'static str {
    sleep(BRIEF * 3).await;
    "done"
}

fn endless() -> impl futures_util::Stream<Item = Result<Bytes, Infallible>> {
    stream::repeat(Ok(Bytes::from_static(&[0; 1 << 16])))
}

fn router() -> Router {
    Router::new()
        .route("/", any(async |body: Bytes| body))
        .route("/slow", any(slow))
        .route("/hang", any(pending::<()>))
        .route("/endless", any(async || Body::from_stream(endless())))
}

fn axum() -> lifespan::axum::Server<App> {
    lifespan::axum::Server::with("127.0.0.1:0", |_| router())
}

fn tonic() -> lifespan::tonic::Server<App> {
    lifespan::tonic::Server::new("127.0.0.1:0", |_| router())
}

fn actix() -> lifespan::actix::Server<App> {
    use actix_web::web::to;
    let app = || {
        actix_web::App::new()
            .route("/", to(async |body: Bytes| body))
            .route("/slow", to(slow))
            .route("/hang", to(pending::<String>))
            .route("/endless", to(async || actix_web::HttpResponse::Ok().streaming(endless())))
            .route(
                "/host",
                to(async |request: actix_web::HttpRequest| request.app_config().host().to_owned()),
            )
    };
    lifespan::actix::Server::new("127.0.0.1:0", app).workers(1)
}

fn run(server: impl Servers<App> + Send + 'static) {
    tokio::spawn(App::builder().stop_on(pending::<()>()).serve(server));
}

macro_rules! start {
    ($server:expr) => {{
        let (tell, address) = oneshot::channel();
        run($server.on_listen(|address| tell.send(address).unwrap()));
        soon("the server to listen", address).await.unwrap()
    }};
}

/// Runs `scenario` against the three servers, each with these settings.
macro_rules! on_each {
    ($(.$setting:ident($($value:expr),*))+, $scenario:expr) => {{
        let scenario = $scenario;
        let addresses: [SocketAddr; 3] = [
            start!(axum()$(.$setting($($value),*))+),
            start!(actix()$(.$setting($($value),*))+),
            start!(tonic()$(.$setting($($value),*))+),
        ];
        futures_util::future::join_all(addresses.map(|address| scenario(address))).await;
    }};
}

/// Gives what the server sent before it closed, which it must do sooner than any default would.
async fn closed_soon_after(address: SocketAddr, bytes: &str) -> String {
    let began = Instant::now();
    let mut client = Http1::connect(address).await.unwrap();
    client.send(bytes).await.unwrap();
    let received = client.closed().await;
    assert!((BRIEF * 9 / 10..Duration::from_secs(28)).contains(&began.elapsed()));
    String::from_utf8(received).unwrap()
}

#[tokio::test]
async fn head_timeout() {
    on_each!(.head_timeout(BRIEF), async |address| {
        closed_soon_after(address, "GET / HT").await;
    });
}

#[tokio::test]
async fn idle_timeout() {
    on_each!(.idle_timeout(BRIEF), async |address| {
        let response = closed_soon_after(address, "GET /slow HTTP/1.1\r\nhost: test\r\n\r\n").await;
        assert!(response.ends_with("done"), "{response}");
    });
}

#[tokio::test]
async fn upload_timeout() {
    on_each!(.upload_timeout(BRIEF), async |address| {
        let request = "POST / HTTP/1.1\r\nhost: test\r\ncontent-length: 4\r\n\r\na";
        let response = closed_soon_after(address, request).await;
        assert!(response.starts_with("HTTP/1.1 400"), "{response}");
    });
}

#[tokio::test]
async fn download_timeout_frees_the_seat_of_a_client_that_does_not_read() {
    on_each!(.download_timeout(BRIEF).max_connections(1), async |address| {
        let mut stalled = Http1::connect(address).await.unwrap();
        stalled.send_get("/endless").await.unwrap();
        stalled.head().await.unwrap();
        assert_eq!(Http1::connect(address).await.unwrap().get("/").await.unwrap().status, 200);
    });
}

#[tokio::test]
async fn at_the_cap_the_longest_idle_connection_makes_room() {
    on_each!(.max_connections(2), async |address| {
        let mut clients = Vec::new();
        for _ in 0..3 {
            let mut client = Http1::connect(address).await.unwrap();
            assert_eq!(client.get("/").await.unwrap().status, 200);
            clients.push(client);
            sleep(BRIEF).await;
        }
        assert_eq!(clients[0].closed().await, b"");
        assert_eq!(clients[2].get("/").await.unwrap().status, 200);
    });
}

/// A connection that stays busy until it is dropped.
async fn busy(address: SocketAddr) -> Http1 {
    let mut busy = Http1::connect(address).await.unwrap();
    busy.send_get("/endless").await.unwrap();
    busy.head().await.unwrap();
    busy
}

#[tokio::test]
async fn a_spare_seat_serves_one_probe_and_cannot_be_kept() {
    on_each!(.probes().max_connections(1), async |address| {
        let _busy = busy(address).await;
        let mut probe = Http1::connect(address).await.unwrap();
        let response = probe.get("/livez").await.unwrap();
        assert_eq!((response.status, response.header("connection")), (200, Some("close")));
        closed_soon_after(address, "GET /livez HT").await;

        // This one is refused, and then never stops sending.
        let (mut upload, began) = (Http1::connect(address).await.unwrap(), Instant::now());
        upload.send("POST / HTTP/1.1\r\nhost: test\r\ncontent-length: 99999\r\n\r\n").await.unwrap();
        assert_eq!(upload.head().await.unwrap().status, 503);
        while upload.send("a").await.is_ok() {
            assert!(began.elapsed() < Duration::from_secs(28));
            sleep(BRIEF / 3).await;
        }
    });
}

#[tokio::test]
async fn nobody_is_refused_while_idle_connections_can_make_room() {
    on_each!(.probes().max_connections(1), async |address| {
        // A silent client has a second for its request, which is longer than the wait for a refusal.
        let _silent = tcp(address).await.unwrap();
        assert_eq!(Http1::connect(address).await.unwrap().get("/").await.unwrap().status, 200);
    });
}

#[tokio::test]
async fn probes_answer_behind_an_idle_connection_that_will_not_leave() {
    let address = start!(axum().probes().max_connections(1));
    let mut stubborn = Frames::over(tcp(address).await.unwrap()).await.unwrap();
    let head = Frames::header_block(&[(":method", "GET"), (":scheme", "http"), (":path", "/")]);
    stubborn
        .send(Frames::HEADERS, Frames::END_HEADERS | Frames::END_STREAM, 1, &head)
        .await
        .unwrap();
    stubborn.next_of(Frames::HEADERS).await.unwrap();
    // It never answers GOAWAY, but shows that it is there.
    tokio::spawn(async move {
        while stubborn.send(Frames::PING, 0, 0, &[0; 8]).await.is_ok() {
            sleep(BRIEF / 3).await;
        }
    });
    assert_eq!(Http1::connect(address).await.unwrap().get("/livez").await.unwrap().status, 200);
}

#[tokio::test]
async fn grpc_health_is_checked_at_the_cap_and_other_calls_are_unavailable() {
    use tonic_health::pb::HealthCheckRequest;
    use tonic_health::pb::health_client::HealthClient;

    let address = start!(tonic().health([]).max_connections(1));
    let _busy = busy(address).await;
    let client = async || HealthClient::new(lifespan_tests::grpc::channel(address).await);
    let check = async { client().await.check(HealthCheckRequest::default()).await };
    assert_eq!(soon("a check", check).await.unwrap().get_ref().status().as_str_name(), "SERVING");
    let watch = client().await.watch(HealthCheckRequest::default()).await;
    assert_eq!(watch.unwrap_err().code(), tonic::Code::Unavailable);
}

#[tokio::test]
async fn an_old_connection_finishes_its_request_and_closes() {
    on_each!(.max_connection_age(BRIEF, Duration::MAX), async |address| {
        let mut client = Http1::connect(address).await.unwrap();
        let response = client.get("/slow").await.unwrap();
        assert_eq!((&*response.body, response.header("connection")), ("done", Some("close")));

        let mut client = Http2::connect(address).await.unwrap();
        assert_eq!(client.get("/slow").await.unwrap().body, "done");
        client.closed().await;
    });
}

#[tokio::test]
async fn an_old_connection_is_cut_after_its_grace() {
    on_each!(.max_connection_age(BRIEF, BRIEF), async |address| {
        assert_eq!(closed_soon_after(address, "GET /hang HTTP/1.1\r\nhost: test\r\n\r\n").await, "");
        Http2::connect(address).await.unwrap().get("/hang").await.unwrap_err();
    });
}

async fn versions_served(address: SocketAddr) -> [bool; 2] {
    let http1 = Http1::connect(address).await.unwrap().get("/").await;
    let http2 = async { Http2::connect(address).await?.get("/").await };
    [http1.is_ok(), http2.await.is_ok()]
}

#[tokio::test]
async fn one_version_only() {
    on_each!(.http1_only(), async |address| assert_eq!(versions_served(address).await, [true, false]));
    on_each!(.http2_only(), async |address| assert_eq!(versions_served(address).await, [false, true]));
}

#[tokio::test]
async fn a_half_closed_client_is_answered_if_that_is_allowed() {
    async fn is_answered(address: SocketAddr) -> bool {
        let mut client = tcp(address).await.unwrap();
        client.write_all(b"GET /slow HTTP/1.1\r\nhost: test\r\n\r\n").await.unwrap();
        client.shutdown().await.unwrap();
        Http1::over(client).response().await.is_ok()
    }
    on_each!(.allow_half_close(), async |address| assert!(is_answered(address).await));
    assert!(!is_answered(start!(axum())).await, "as under `axum::serve`");
}

/// The value of one of the server's HTTP/2 settings.
fn setting(settings: &[u8], id: u8) -> Option<u32> {
    let entry = settings.chunks(6).find(|entry| entry[..2] == [0, id])?;
    Some(u32::from_be_bytes(entry[2..].try_into().unwrap()))
}

#[tokio::test]
async fn http2_limits_windows_and_pings() {
    on_each!(
        .max_concurrent_streams(7)
        .http2_windows(70_000, 65_535 + 9)
        .http2_max_header_list_size(900)
        .http2_keepalive_interval(BRIEF),
        async |address| {
            let mut client = Frames::over(tcp(address).await.unwrap()).await.unwrap();
            let settings = client.next_of(Frames::SETTINGS).await.unwrap();
            assert_eq!([3, 4, 6].map(|id| setting(&settings, id)), [7, 70_000, 900].map(Some));
            client.next_of(Frames::PING).await.unwrap();
        }
    );
    on_each!(.http2_windows(70_000, 65_535 + (8 << 20)), async |address| {
        let mut client = Frames::over(tcp(address).await.unwrap()).await.unwrap();
        assert_eq!(client.next_of(Frames::WINDOW_UPDATE).await.unwrap(), (8u32 << 20).to_be_bytes());
    });
}

#[tokio::test]
async fn hypers_builder_has_the_last_word() {
    let server = axum().max_concurrent_streams(7).hyper(|builder| {
        builder.http2().max_concurrent_streams(8);
    });
    let mut client = Frames::over(tcp(start!(server)).await.unwrap()).await.unwrap();
    assert_eq!(setting(&client.next_of(Frames::SETTINGS).await.unwrap(), 3), Some(8));
}

#[tokio::test]
async fn actix_takes_a_hostname() {
    let mut client =
        Http1::connect(start!(actix().server_hostname("notes.example"))).await.unwrap();
    assert_eq!(client.get("/host").await.unwrap().body, "notes.example");
}

/// The status of a call that comes while another on its connection hangs.
async fn status_of_a_second_call(address: SocketAddr) -> Option<String> {
    let call = |path: &str, timeout| {
        let request = hyper::Request::post(format!("http://test{path}"));
        let request =
            request.header("content-type", "application/grpc").header("grpc-timeout", timeout);
        request.body(Bytes::new().into()).unwrap()
    };
    let client = Http2::connect(address).await.unwrap();
    let _first = client.send(call("/hang", "1H"));
    let second = client.send(call("/", "300m")).await.unwrap();
    let elsewhere = Http2::connect(address).await.unwrap().send(call("/", "1H")).await.unwrap();
    assert_eq!(elsewhere.header("grpc-status"), None, "another connection has its own limit");
    second.header("grpc-status").map(str::to_owned)
}

#[tokio::test]
async fn a_call_over_the_concurrency_limit_waits_or_is_shed() {
    let limited = || tonic().concurrency_limit_per_connection(1);
    let (deadline_exceeded, resource_exhausted) = ("4", "8");
    assert_eq!(status_of_a_second_call(start!(limited())).await.unwrap(), deadline_exceeded);
    let shedding = start!(limited().load_shed(true));
    assert_eq!(status_of_a_second_call(shedding).await.unwrap(), resource_exhausted);
}

/// The statuses of that many calls at once, each of which echoes `bytes`.
async fn echoes(client: &Http2, address: SocketAddr, calls: usize, bytes: usize) -> Vec<u16> {
    let call = async |_| {
        let body = Bytes::from(vec![b'x'; bytes]);
        let request = hyper::Request::post(format!("http://{address}/")).body(body.into());
        let response = client.send(request.unwrap()).await.unwrap();
        assert!(response.status != 200 || response.body.len() == bytes);
        response.status
    };
    soon("the calls", futures_util::future::join_all((0..calls).map(call))).await
}

#[tokio::test]
async fn calls_that_wait_for_the_concurrency_limit_do_not_block_those_that_run() {
    let address = start!(tonic().concurrency_limit_per_connection(4));
    let client = Http2::connect(address).await.unwrap();
    // Together they are more than the connection's window, and in all more than it may hold.
    for _ in 0..4 {
        assert_eq!(echoes(&client, address, 32, 200_000).await, [200; 32]);
    }
}

#[tokio::test]
async fn calls_that_wait_are_refused_once_they_hold_too_many_bytes() {
    let address = start!(tonic().concurrency_limit_per_connection(1));
    let client = Http2::connect(address).await.unwrap();
    let post = |path: &str, bytes: usize| {
        let request = hyper::Request::post(format!("http://{address}{path}"));
        client.send(request.body(Bytes::from(vec![0; bytes]).into()).unwrap())
    };
    let _running = post("/hang", 0);
    assert_eq!(soon("the refusal", post("/", 20 << 20)).await.unwrap().status, 503);
}

#[tokio::test]
async fn a_full_server_whose_connections_come_and_go_refuses_nobody() {
    let brief = Router::new().route("/", any(async || sleep(BRIEF / 3).await));
    let server = lifespan::axum::Server::with("127.0.0.1:0", |_| brief);
    let address = start!(server.max_connections(8).probes());
    let client = async |_| {
        for _ in 0..10 {
            assert_eq!(lifespan_tests::client::get(address, "/").await.unwrap().status, 200);
        }
    };
    futures_util::future::join_all((0..16).map(client)).await;
}

#[tokio::test]
async fn a_value_that_cannot_work_fails_the_start_and_is_named() {
    let second = Duration::from_secs(1);
    let mistakes = [
        (axum().max_connections(0), "max_connections"),
        (axum().max_tls_handshakes(0), "max_tls_handshakes"),
        (axum().head_timeout(Duration::ZERO), "`head_timeout` cannot be zero"),
        (axum().tls_handshake_timeout(Duration::ZERO), "tls_handshake_timeout"),
        (axum().tcp_keepalive(BRIEF, second, 1), "tcp_keepalive"),
        (axum().http2_windows(u32::MAX, 1), "http2_windows"),
        (axum().max_concurrent_streams(0), "max_concurrent_streams"),
        (axum().hyper(|builder| _ = builder.http1().max_buf_size(1)), "max_buf_size"),
    ];
    for (server, named) in mistakes {
        let run = App::builder().stop_on(pending::<()>()).serve(server);
        let error = format!("{:?}", soon("the failure", run).await.unwrap_err());
        assert!(error.contains(named), "{error}");
    }
    let run = App::builder().stop_on(pending::<()>()).serve(tonic().timeout(Duration::ZERO));
    let error = soon("the failure", run).await.unwrap_err().to_string();
    assert!(error.contains("`timeout` cannot be zero"), "{error}");
}

/// Stands for the PROXY protocol: a client's first byte is its address.
struct Labelled(TcpListener);

#[derive(Debug)]
struct Label(u8);

impl axum::serve::Listener for Labelled {
    type Io = TcpStream;
    type Addr = Label;

    async fn accept(&mut self) -> (TcpStream, Label) {
        let (mut stream, _) = self.0.accept().await.unwrap();
        let label = Label(stream.read_u8().await.unwrap());
        (stream, label)
    }

    fn local_addr(&self) -> std::io::Result<Label> {
        Ok(Label(0))
    }
}

#[tokio::test]
async fn a_listener_of_the_users_is_served_capped_and_stopped() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let label =
        async |peer: ConnectInfo<Peer>| peer.listener_addr::<Label>().unwrap().0.to_string();
    let service = Router::new().fallback(label).into_make_service_with_connect_info::<Peer>();
    let server = lifespan::axum::Server::from_listener(Labelled(listener), |_| service);
    let (stop, stopped) = oneshot::channel::<()>();
    let builder = App::builder().stop_on(async { stopped.await.unwrap() });
    let run = tokio::spawn(builder.serve(server.max_connections(1)));

    let mut clients = Vec::new();
    for label in [7, 8] {
        let mut client = Http1::connect(address).await.unwrap();
        client.send([label]).await.unwrap();
        assert_eq!(client.get("/").await.unwrap().body, label.to_string());
        clients.push(client);
    }
    assert_eq!(clients[0].closed().await, b"");
    stop.send(()).unwrap();
    soon("the stop", run).await.unwrap().unwrap();
    assert_eq!(clients[1].closed().await, b"");
}

#[tokio::test]
async fn a_small_backlog_keeps_further_clients_from_connecting() {
    on_each!(.backlog(1).max_connections(1), async |address| {
        let _busy = busy(address).await;
        let mut waiting = Vec::new();
        while let Ok(Ok(client)) = tokio::time::timeout(BRIEF, tcp(address)).await {
            waiting.push(client);
            assert!(waiting.len() < 32, "the backlog is not 1");
        }
    });
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn tcp_keepalive_sets_the_kernels_timer() {
    on_each!(.tcp_keepalive(Duration::from_secs(9000), Duration::from_secs(5), 3), async |address| {
        let stream = tcp(address).await.unwrap();
        let ports = [address, stream.local_addr().unwrap()].map(|end| format!(":{:04X}", end.port()));
        // The sixth field is the kind of timer, 2 for keep-alive, and its time in 10 ms.
        let seconds_left = |socket: &str| {
            let fields: Vec<_> = socket.split_whitespace().collect();
            let ours = fields[1].ends_with(&ports[0]) && fields[2].ends_with(&ports[1]);
            let ticks = fields[5].strip_prefix("02:").filter(|_| ours)?;
            Some(u64::from_str_radix(ticks, 16).unwrap() / 100)
        };
        soon("a keep-alive timer of 9000 s", async {
            let sockets = || std::fs::read_to_string("/proc/net/tcp").unwrap();
            while sockets().lines().find_map(seconds_left).is_none_or(|left| left < 8000) {
                sleep(Duration::from_millis(50)).await;
            }
        })
        .await;
    });
}
