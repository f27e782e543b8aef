//! Probes are only read, and can be moved.

use std::net::{SocketAddr, TcpListener};

use lifespan::Servers;
use lifespan_tests::client::{Http1, Response, get};

use crate::table::{Client, Column, Service, row_where};

async fn ask(service: &Service, method: &str, path: &str) -> Response {
    match service.connect().await {
        Client::Http1(mut client) | Client::Lines(mut client) => {
            ask_over_http1(&mut client, method, path).await
        }
        Client::Http2(client) | Client::Grpc(client) => {
            let request =
                hyper::Request::builder().method(method).uri(format!("http://test{path}"));
            client.send(request.body("".into()).unwrap()).await.unwrap()
        }
    }
}

async fn ask_over_http1(client: &mut Http1, method: &str, path: &str) -> Response {
    let head = format!("{method} {path} HTTP/1.1\r\nhost: test\r\nconnection: close\r\n\r\n");
    client.send(head).await.unwrap();
    let head = client.head().await.unwrap();
    Response { body: String::from_utf8(client.closed().await).unwrap(), ..head }
}

#[test]
fn head_gets_no_body_and_other_methods_are_refused() {
    row_where(Column::is_plain, async |column| {
        let service = column.start(&[]).await;
        for path in ["/livez", "/readyz"] {
            let head = ask(&service, "HEAD", path).await;
            assert_eq!((head.status, &*head.body), (200, ""));
            assert_eq!(head.header("content-type"), Some("application/json"));
            for method in ["DELETE", "POST"] {
                let refused = ask(&service, method, path).await;
                assert_eq!((refused.status, refused.header("allow")), (405, Some("GET, HEAD")));
            }
        }
    });
}

#[lifespan::lifespan]
struct App {}

/// One of each kind of server, with its probes at these paths.
fn one_of_each(live: &str, ready: &str) -> (Vec<SocketAddr>, impl Servers<App> + use<>) {
    let listeners = [(); 4].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let addresses = listeners.iter().map(|it| it.local_addr().unwrap()).collect();
    let [a, b, c, d] = listeners;
    let servers = (
        lifespan::axum::Server::new(a, axum::Router::new()).probes_at(live, ready).probes(),
        lifespan::actix::Server::new(b, actix_web::App::new).workers(1).probes_at(live, ready),
        lifespan::tonic::Server::new(c, |_| tonic::service::Routes::default())
            .probes_at(live, ready),
        lifespan::ProbeServer::new(d).probes_at(live, ready),
    );
    (addresses, servers)
}

#[tokio::test]
async fn every_server_takes_other_paths_in_place_of_the_usual_ones() {
    let (addresses, servers) = one_of_each("/health/live", "/health/ready");
    let client = async {
        for address in addresses {
            for (path, is_probe) in [
                ("/health/live", true),
                ("/health/ready", true),
                ("/livez", false),
                ("/readyz", false),
            ] {
                let body = get(address, path).await.unwrap().body;
                assert_eq!(body.contains(r#""phase":"ready""#), is_probe, "{path}: {body}");
            }
        }
    };
    App::builder().stop_on(client).serve(servers).await.unwrap();
}

#[tokio::test]
async fn a_path_that_no_request_can_have_fails_the_start() {
    for (live, ready, why) in [
        ("live", "/ready", r#""live" is no path for a probe"#),
        ("/live", "/ready?full", r#""/ready?full" is no path for a probe"#),
        ("/health", "/health", r#"cannot both be at "/health""#),
    ] {
        let builder = App::builder().stop_on(tokio::time::sleep(lifespan_tests::PATIENCE));
        let error = builder.serve(one_of_each(live, ready).1).await.unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}
