//! Probes are only read.

use lifespan_tests::client::{Http1, Response};

use crate::table::{Client, Column, Service, row_where};

async fn ask(service: &Service, method: &str, path: &str) -> Response {
    match service.connect().await {
        Client::Http1(mut client) => ask_over_http1(&mut client, method, path).await,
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
