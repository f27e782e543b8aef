//! SIGTERM loses no request and no note, and the process exits in time.

use std::time::{Duration, Instant};

use lifespan_tests::client::{Http1, get};
use lifespan_tests::process::Signal;

use crate::home::{HalfSent, Home, list, post_on, until};

#[tokio::test]
async fn a_request_in_flight_is_answered_and_only_then_is_the_pool_closed() {
    let home = Home::new();
    let (mut service, address) = home.start(&[("LIFESPAN_STOP_TIMEOUT", "1h")]).await;
    let request = HalfSent::post(address, "in flight").await;
    service.terminate();
    until("the listener to close", async || get(address, "/livez").await.is_err()).await;
    assert!(!service.output().has("released") && home.path("notes.db-wal").exists());

    let response = Http1::over(request.finish().await).response().await.unwrap();
    assert_eq!((response.status, response.header("connection")), (201, Some("close")));
    service.exit().await.code(0).logged(&["cause=SIGTERM", r#"released field="db""#]);
    assert!(!home.path("notes.db-wal").exists());
    assert_eq!(home.stored().await, ["in flight"]);
}

#[tokio::test]
async fn a_stuck_handler_cannot_hold_the_process_past_the_stop_timeout() {
    let home = Home::new();
    let (mut service, address) = home.start(&[("LIFESPAN_STOP_TIMEOUT", "4s")]).await;
    let _stuck = HalfSent::post(address, "never finished").await;
    let began = Instant::now();
    service.terminate();
    let exit = service.exit().await;
    // It had its share of the 4 s, and the default of 25 s did not apply.
    assert!((Duration::from_secs(2)..Duration::from_secs(14)).contains(&began.elapsed()));
    exit.code(0).logged(&["request dropped during the stop", "/notes", r#"released field="db""#]);
    assert_eq!(home.stored().await, [""; 0]);
}

/// Four clients write until `signal` ends the service, five times over. Gives the notes that got a
/// 201, and those that a last instance lists.
async fn write_through_restarts(home: &Home, signal: Signal) -> (Vec<String>, Vec<String>) {
    let mut created = Vec::new();
    for round in 0..5 {
        let (mut service, address) = home.start(&[]).await;
        let write = async |writer: usize| {
            let (mut client, mut created) = (Http1::connect(address).await?, Vec::new());
            loop {
                if writer == 0 && created.len() == 3 + round {
                    service.signal(signal);
                }
                let text = format!("{round} {writer} {}", created.len());
                let Ok(response) = post_on(&mut client, &text).await else {
                    return std::io::Result::Ok(created);
                };
                assert_eq!(response.status, 201);
                created.push(text);
                // Room for the others: SQLite's lock is not fair.
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        let written = futures_util::future::try_join_all((0..4).map(&write)).await;
        created.extend(written.unwrap().concat());
        match signal {
            Signal::SIGKILL => service.exit().await.killed_by(signal),
            _ => service.exit().await.code(0),
        };
    }
    let (_service, address) = home.start(&[]).await;
    let listed = list(address).await;
    assert_eq!(home.delivered().await, listed);
    (created, listed)
}

#[tokio::test]
async fn after_sigterm_the_notes_are_exactly_those_that_got_a_201() {
    let (mut created, mut listed) = write_through_restarts(&Home::new(), Signal::SIGTERM).await;
    created.sort();
    listed.sort();
    assert_eq!(listed, created);
}

#[tokio::test]
async fn after_sigkill_every_note_that_got_a_201_is_there() {
    let (created, listed) = write_through_restarts(&Home::new(), Signal::SIGKILL).await;
    assert!(created.len() >= 25 && created.iter().all(|text| listed.contains(text)));
}
