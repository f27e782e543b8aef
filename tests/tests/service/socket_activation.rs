//! The service is restarted on one inherited socket, under load, with no proxy and no drain.

use std::cell::{Cell, RefCell};
use std::net::TcpListener;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use lifespan_tests::client::Http1;
use lifespan_tests::process::{Process, activated};

use crate::home::{Home, SERVICE, post_on, until};

const RESTARTS: usize = 100;
const CLIENTS: usize = 4;

#[tokio::test]
async fn a_hundred_restarts_fail_no_request_and_lose_no_note() {
    let (home, listener) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap();
    let start = || {
        let mut command = activated(SERVICE, &listener, "");
        command.current_dir(home.path("")).env("PORT", address.port().to_string());
        command.env_remove("DATABASE_URL").env_remove("DELIVERY_FILE");
        Process::start(command)
    };
    let (created, slowest) = (RefCell::new(Vec::new()), Cell::new(Duration::ZERO));
    let done = Cell::new(false);

    // It never retries, and each request has a connection of its own.
    let client = async |id| {
        for turn in (0..).take_while(|_| !done.get()) {
            let (text, began) = (format!("{id} {turn}"), Instant::now());
            let mut connection = Http1::connect(address).await.unwrap();
            assert_eq!(post_on(&mut connection, &text).await.unwrap().status, 201);
            slowest.set(slowest.get().max(began.elapsed()));
            created.borrow_mut().push(text);
        }
    };
    let restarts = async {
        for _ in 0..RESTARTS {
            let mut service = start();
            service.address().await;
            let enough = created.borrow().len() + 2 * CLIENTS;
            until("more notes", async || created.borrow().len() >= enough).await;
            service.terminate();
            service.exit().await.code(0).never_said("dropped");
        }
        done.set(true);
        start()
    };
    let (_last, _) = tokio::join!(restarts, join_all((0..CLIENTS).map(client)));

    let (mut created, mut stored) = (created.take(), home.stored().await);
    println!("{} requests, of which the slowest took {:.0?}", created.len(), slowest.get());
    created.sort();
    stored.sort();
    assert_eq!(created, stored);
}
