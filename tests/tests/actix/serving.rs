//! What the server does while it runs, and how its start fails.

use std::sync::Arc;

use actix_web::dev::Service;
use actix_web::web::{get, post};
use actix_web::{App, HttpRequest, HttpResponse};
use lifespan::actix::Server;
use lifespan::{Peer, lifespan};
use lifespan_tests::client::{Frames, Http1, Http2, tcp};
use lifespan_tests::soon;
use tokio::io::AsyncWriteExt;
use tokio_rustls::{TlsConnector, rustls};

use crate::support::{ANY_PORT, Events, OnDrop, serve};

#[lifespan]
struct Site {
    #[input]
    events: Events,
    #[resource(acquire = events.on_drop("released"))]
    db: OnDrop,
}

async fn about(request: HttpRequest) -> String {
    let (info, local) = (request.connection_info(), request.app_config().local_addr());
    let peer = request.conn_data::<Peer>().unwrap().remote_addr();
    assert_eq!(peer, request.peer_addr());
    format!("{:?} {} to {local} from {:?}", request.version(), info.scheme(), peer.map(|p| p.ip()))
}

/// By the time it reads, the server has read ahead of it.
async fn late_echo(body: actix_web::web::Payload) -> actix_web::web::Bytes {
    tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    body.to_bytes().await.unwrap()
}

async fn panic() -> String {
    panic!("a handler's bug")
}

fn server(address: impl Into<lifespan::Address>) -> Server<Site> {
    Server::new(address, || {
        App::new()
            .route("/", get().to(about))
            .route("/echo", post().to(async |body: String| body))
            .route("/late-echo", post().to(late_echo))
            .route("/panic", get().to(panic))
    })
}

#[tokio::test]
async fn it_speaks_http1_and_http2_and_knows_both_ends() {
    let served = serve(Site::builder(Events::default()), server(ANY_PORT)).await;
    let ends = format!("http to {} from Some(127.0.0.1)", served.address);
    assert_eq!(served.get("/").await.body, format!("HTTP/1.1 {ends}"));
    let http2 = Http2::connect(served.address).await.unwrap();
    assert_eq!(http2.get("/").await.unwrap().body, format!("HTTP/2.0 {ends}"));
}

#[tokio::test]
async fn the_protocol_is_told_from_bytes_that_come_one_at_a_time() {
    let served = serve(Site::builder(Events::default()), server(ANY_PORT).workers(1)).await;
    let dribble = async |bytes: &[u8]| {
        let mut stream = tcp(served.address).await.unwrap();
        for byte in bytes {
            stream.write_all(&[*byte]).await.unwrap();
            // The only worker has seen that byte by the time it answers this.
            served.get("/").await;
        }
        stream
    };

    let mut http1 = Http1::over(dribble(b"PO").await);
    http1.send("ST /echo HTTP/1.1\r\nhost: test\r\ncontent-length: 2\r\n\r\nhi").await.unwrap();
    assert_eq!(http1.response().await.unwrap().body, "hi");

    let mut http2 = Http1::over(dribble(Frames::PREFACE).await);
    // An empty SETTINGS frame, and then GOAWAY.
    http2.send([0, 0, 0, 4, 0, 0, 0, 0, 0]).await.unwrap();
    http2.send([0, 0, 8, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]).await.unwrap();
    assert_eq!(http2.closed().await[3], Frames::SETTINGS);
}

#[tokio::test]
async fn a_first_request_larger_than_the_first_read_arrives_whole() {
    let served = serve(Site::builder(Events::default()), server(ANY_PORT)).await;
    let body: String = (0..20_000).map(|n| format!("{n} ")).collect();
    let mut client = Http1::connect(served.address).await.unwrap();
    assert_eq!(client.post("/echo", "text/plain", &body).await.unwrap().body, body);
}

#[tokio::test]
async fn an_http2_body_arrives_whole_and_in_order() {
    let served = serve(Site::builder(Events::default()), server(ANY_PORT)).await;
    let body: String = (0..40_000).map(|n| format!("{n} ")).collect();
    let client = Http2::connect(served.address).await.unwrap();
    for uri in ["http://test/echo", "http://test/late-echo"] {
        let request = hyper::Request::post(uri).body(body.clone().into()).unwrap();
        assert!(client.send(request).await.unwrap().body == body, "{uri}");
    }
}

#[tokio::test]
async fn a_panic_answers_500_and_the_connection_goes_on() {
    let served = serve(Site::builder(Events::default()), server(ANY_PORT)).await;
    let mut http1 = Http1::connect(served.address).await.unwrap();
    let http2 = Http2::connect(served.address).await.unwrap();
    for (path, status) in [("/panic", 500), ("/", 200)] {
        assert_eq!(http1.get(path).await.unwrap().status, status);
        assert_eq!(http2.get(path).await.unwrap().status, status);
    }
    served.stop().await.unwrap();
}

#[tokio::test]
async fn probes_are_opt_in_and_in_front_of_the_middleware() {
    let app = || {
        App::new().wrap_fn(|request, service| {
            let response = service.call(request);
            async { Ok(response.await?.into_response(HttpResponse::Unauthorized().finish())) }
        })
    };
    let without = serve(Site::builder(Events::default()), Server::new(ANY_PORT, app)).await;
    assert_eq!(without.get("/readyz").await.status, 401);

    let with = serve(Site::builder(Events::default()), Server::new(ANY_PORT, app).probes()).await;
    assert_eq!(with.get("/livez").await.status, 200);
    let ready = with.get("/readyz").await;
    assert_eq!((ready.status, ready.header("content-type")), (200, Some("application/json")));
    assert_eq!(serde_json::from_str::<serde_json::Value>(&ready.body).unwrap()["phase"], "ready");
}

#[tokio::test]
async fn it_serves_both_protocols_over_tls() {
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let key = made.signing_key.serialize_der().try_into().unwrap();
    #[expect(deprecated, reason = "ring needs only a C compiler")]
    let ring = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(ring.clone())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let config = config.with_single_cert(vec![made.cert.der().clone()], key).unwrap();
    let served = serve(Site::builder(Events::default()), server(ANY_PORT).tls(config)).await;

    let connect = async |protocol: &str| {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(made.cert.der().clone()).unwrap();
        let mut config = rustls::ClientConfig::builder_with_provider(ring.clone())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols = vec![protocol.into()];
        let (name, stream) = ("localhost".try_into().unwrap(), tcp(served.address).await.unwrap());
        TlsConnector::from(Arc::new(config)).connect(name, stream).await.unwrap()
    };
    let http1 = Http1::over(connect("http/1.1").await).get("/").await.unwrap();
    assert!(http1.body.starts_with("HTTP/1.1 https"), "{http1:?}");
    let http2 = Http2::over(connect("h2").await).await.unwrap();
    assert!(http2.get("/").await.unwrap().body.starts_with("HTTP/2.0"));
    served.stop().await.unwrap();
}

#[cfg(unix)]
#[tokio::test]
async fn it_serves_a_unix_socket() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    let server = server(tokio::net::UnixListener::bind(&path).unwrap());
    let (answer, answered) = tokio::sync::oneshot::channel();
    let client = async move {
        let stream = tokio::net::UnixStream::connect(path).await.unwrap();
        answer.send(Http1::over(stream).get("/").await.unwrap()).unwrap();
    };
    Site::builder(Events::default()).stop_on(client).serve(server).await.unwrap();
    assert!(answered.await.unwrap().body.ends_with("from None"));
}

#[tokio::test]
async fn the_async_form_gets_the_state() {
    let server = Server::<Site>::with_async(async |site| {
        let said = site.events().all().concat();
        Ok((ANY_PORT, move || {
            let said = said.clone();
            App::new().route("/", get().to(move || std::future::ready(said.clone())))
        }))
    });
    let events = Events::default();
    events.note("hello");
    assert_eq!(serve(Site::builder(events), server).await.get("/").await.body, "hello");
}

#[tokio::test]
async fn a_server_that_cannot_start_says_why_and_everything_is_released() {
    let taken = std::net::TcpListener::bind(ANY_PORT).unwrap();
    let panics = || if true { panic!("no routes today") } else { App::new() };
    let no_data = || App::new().data_factory(async || Err::<(), _>("unreachable"));
    for (server, why) in [
        (server(taken.local_addr().unwrap()), "cannot listen on"),
        (server(ANY_PORT).workers(0), "at least one worker"),
        (Server::new(ANY_PORT, panics), "cannot build the actix app: panicked: no routes today"),
        (Server::new(ANY_PORT, no_data), "cannot build the actix app: a service or its data"),
    ] {
        let events = Events::default();
        let serving =
            Site::builder(events.clone()).stop_on(std::future::pending::<()>()).serve(server);
        let error = soon("the start to fail", serving).await.unwrap_err();
        assert!(error.to_string().contains(why), "{error}");
        assert_eq!(events.all(), ["released"]);
    }
}
