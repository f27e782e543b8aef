//! actix-web answers a client that has closed its sending side, and drops the request of one that
//! has left.

use std::time::Duration;

use lifespan_tests::client::{Http1, tcp};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::TcpListener;
use tokio::time::sleep;

use crate::table::{Column, assert_done, row_where};

fn on_actix(column: &Column) -> bool {
    column.framework == "actix" && !column.http2 && column.flavor == "multi_thread"
}

#[test]
fn a_half_closed_client_gets_its_responses_whole_however_long_they_take() {
    row_where(on_actix, async |column| {
        let service = column.start(&[]).await;
        let mut stream = service.stream().await;
        let paths = ["/answer/hello", "/answer/wait", "/answer/large"];
        stream.write_all(&paths.map(|path| column.request(1, path)).concat()).await.unwrap();
        stream.shutdown().await.unwrap();
        service.wait_for("request begins").await;
        sleep(Duration::from_millis(1500)).await;
        service.go();

        let mut client = Http1::over(stream);
        assert_done(&client.response().await.unwrap());
        assert_eq!(client.line().await.unwrap(), "HTTP/1.1 200 OK");
        while !client.line().await.unwrap().is_empty() {}
        assert_eq!(client.bytes(4).await.unwrap(), b"done");
        assert_eq!(client.response().await.unwrap().body.len(), 8 << 20);
        assert_eq!(client.closed().await, b"");
    });
}

#[test]
fn a_client_that_leaves_in_the_same_way_has_its_request_dropped() {
    row_where(on_actix, async |column| {
        let service = column.start(&[]).await;
        let mut stream = service.stream().await;
        // Reading this response also takes TLS's tickets, which would make the close a reset.
        stream.write_all(&column.request(1, "/answer/hello")).await.unwrap();
        let mut received = Vec::new();
        while !received.ends_with(b"done") {
            assert_ne!(stream.read_buf(&mut received).await.unwrap(), 0);
        }
        stream.write_all(&column.request(1, "/answer/wait")).await.unwrap();
        service.wait_for("request begins").await;
        stream.shutdown().await.unwrap();
        drop(stream);
        service.wait_for("request dropped").await;
    });
}

#[test]
fn that_is_noticed_through_a_tcp_proxy_too() {
    row_where(
        |column| on_actix(column) && !column.tls,
        async |column| {
            let service = column.start(&[]).await;
            let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let mut client = Http1::connect(proxy.local_addr().unwrap()).await.unwrap();
            let (mut front, _) = proxy.accept().await.unwrap();
            let mut back = tcp(service.address).await.unwrap();
            tokio::spawn(async move { copy_bidirectional(&mut front, &mut back).await });

            client.send_get("/answer/wait").await.unwrap();
            service.wait_for("request begins").await;
            drop(client);
            service.wait_for("request dropped").await;
        },
    );
}
