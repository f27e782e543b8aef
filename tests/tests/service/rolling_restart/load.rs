//! Steady load on keep-alive connections, from clients that never retry.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use lifespan_tests::client::Http1;
use lifespan_tests::soon;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::home::post_on;

const CLIENTS: usize = 8;
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Tally {
    pub requests: usize,
    pub created: Vec<String>,
    pub failures: Vec<String>,
    pub slowest: Duration,
    stopped: bool,
}

pub struct Load {
    tally: watch::Sender<Tally>,
    clients: JoinSet<()>,
}

impl Load {
    pub fn start(address: SocketAddr) -> Self {
        let tally = watch::Sender::default();
        Self { clients: (0..CLIENTS).map(|id| client(id, address, tally.clone())).collect(), tally }
    }

    pub async fn wait_for_more_notes(&self) {
        let (mut tally, enough) = (self.tally.subscribe(), self.tally.borrow().created.len() + 20);
        soon("more notes", tally.wait_for(|tally| tally.created.len() >= enough)).await.unwrap();
    }

    pub async fn stop(self) -> Tally {
        self.tally.send_modify(|tally| tally.stopped = true);
        self.clients.join_all().await;
        self.tally.send_replace(Tally::default())
    }
}

/// Writes a note and reads a probe in turn. It opens a new connection only after a failure.
async fn client(id: usize, address: SocketAddr, tally: watch::Sender<Tally>) {
    let mut connection = Http1::connect(address).await.unwrap();
    for turn in (0..).take_while(|_| !tally.borrow().stopped) {
        let (note, began) = ((turn % 2 == 0).then(|| format!("{id} {turn}")), Instant::now());
        let (response, expected) = match &note {
            Some(text) => (post_on(&mut connection, text).await, 201),
            None => (connection.get("/livez").await, 200),
        };
        let status = response.map(|response| response.status);
        let answered = status.as_ref().is_ok_and(|status| *status == expected);
        tally.send_modify(|tally| {
            tally.requests += 1;
            tally.slowest = tally.slowest.max(began.elapsed());
            if answered {
                tally.created.extend(note);
            } else {
                tally.failures.push(format!("{status:?} instead of {expected}"));
            }
        });
        if !answered {
            connection = Http1::connect(address).await.unwrap();
        }
        tokio::time::sleep(PAUSE).await;
    }
}
