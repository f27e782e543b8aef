use std::net::SocketAddr;
use std::time::Duration;

use lifespan::actix::Server;
use lifespan::{Builder, Error, Lifespan};
use lifespan_tests::client::{self, Response};
use lifespan_tests::soon;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;

/// A stop that waited for its deadline would exhaust the test's patience first.
pub const NEVER: Duration = Duration::from_secs(3600);

/// For a stop that is meant to reach its deadline.
pub const SHORT: Duration = Duration::from_secs(3);

/// What happened, in order. Handlers and tests both write to it and wait on it.
#[derive(Clone, Default)]
pub struct Events(watch::Sender<Vec<String>>);

impl Events {
    pub fn note(&self, event: impl Into<String>) {
        self.0.send_modify(|events| events.push(event.into()));
    }

    pub async fn wait_for(&self, event: &str) {
        let mut events = self.0.subscribe();
        soon(event, events.wait_for(|events| events.iter().any(|e| e == event))).await.unwrap();
    }

    pub fn all(&self) -> Vec<String> {
        self.0.borrow().clone()
    }

    pub fn on_drop(&self, event: &'static str) -> OnDrop {
        OnDrop(self.clone(), event)
    }
}

pub struct OnDrop(Events, &'static str);

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0.note(self.1);
    }
}

pub struct Served {
    pub address: SocketAddr,
    stop: Option<oneshot::Sender<()>>,
    run: JoinHandle<Result<(), Error>>,
}

pub const ANY_PORT: &str = "127.0.0.1:0";

pub async fn serve<A: Lifespan>(builder: impl Into<Builder<A>>, server: Server<A>) -> Served {
    let (listening, address) = oneshot::channel();
    let (stop, stopped) = oneshot::channel();
    let server = server.on_listen(|address| listening.send(address).unwrap());
    let run =
        tokio::spawn(builder.into().stop_on(async { stopped.await.unwrap_or(()) }).serve(server));
    let Ok(address) = soon("the server to listen", address).await else {
        panic!("the start failed: {:?}", run.await)
    };
    // Bound is not yet ready, and a stop in between would answer nobody.
    let _ = client::get(address, "/not-a-route").await;
    Served { address, stop: Some(stop), run }
}

impl Served {
    pub async fn get(&self, path: &str) -> Response {
        client::get(self.address, path).await.unwrap()
    }

    pub async fn text(&self, path: &str) -> (u16, String) {
        let response = self.get(path).await;
        (response.status, response.body)
    }

    pub fn begin_stop(&mut self) {
        self.stop = None;
    }

    /// Waits until the listener has closed.
    pub async fn refuses(&self) {
        soon("a refusal", async { while client::get(self.address, "/").await.is_ok() {} }).await;
    }

    pub async fn stop(mut self) -> Result<(), Error> {
        self.begin_stop();
        soon("the stop", self.run).await.unwrap()
    }
}
