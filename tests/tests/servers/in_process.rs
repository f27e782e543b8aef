//! A server on the test's own runtime, for rows that move the clock.

use std::time::Duration;

use axum::Router;
use lifespan::axum::Server;
use lifespan::lifespan;
use lifespan_tests::client::tcp;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

#[lifespan]
pub struct App {}

pub async fn connect(router: Router<lifespan::Link<App>>) -> TcpStream {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = tcp(listener.local_addr().unwrap()).await.unwrap();
    let server = Server::new(listener, router);
    tokio::spawn(App::builder().stop_on(std::future::pending::<()>()).serve(server));
    client
}

/// Lets `seconds` go by. The clock runs again afterwards, so that it cannot jump while bytes are on
/// their way.
pub async fn pass(seconds: u64) {
    tokio::time::pause();
    sleep(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}
