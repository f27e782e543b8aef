//! A service that runs in the test's own process.

use std::net::SocketAddr;
use std::time::Duration;

use lifespan::{Builder, Error, Event, Lifespan, Servers};
use lifespan_tests::soon;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;

pub const ANY_PORT: &str = "127.0.0.1:0";

pub struct Served {
    pub address: SocketAddr,
    stop: oneshot::Sender<()>,
    run: JoinHandle<Result<(), Error>>,
}

impl Served {
    pub async fn start<A: Lifespan>(
        builder: impl Into<Builder<A>>,
        server: impl Servers<A> + Send + 'static,
    ) -> Self {
        let ((stop, stopped), (tell, mut told)) = (oneshot::channel(), watch::channel(None));
        let builder = builder.into().stop_on(stopped).on_event(move |event| {
            if let Event::Listening { address, .. } = event {
                let tcp = address.split([' ', '/']).find_map(|word| word.parse().ok());
                tell.send_modify(|first: &mut Option<SocketAddr>| *first = first.or(tcp));
            }
        });
        let run = tokio::spawn(builder.serve(server));
        let address = soon("the server", told.wait_for(Option::is_some)).await.unwrap().unwrap();
        Self { address, stop, run }
    }

    pub async fn stop(self) {
        drop(self.stop);
        soon("the stop", self.run).await.unwrap().unwrap();
    }
}

pub async fn until(what: &str, mut happened: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !happened().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    soon(what, polling).await;
}
