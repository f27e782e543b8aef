//! From the last response to the end of a process that had 11,000 connections at SIGTERM.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use axum::Router;
use axum::routing::get;
use lifespan::axum::Server;
use lifespan::lifespan;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::child::{Child, announce};
use crate::load::idle_connection;
use crate::measure::in_turns;
use crate::table::{Target, Unit, row};

const IDLE: usize = 10_000;
const IN_FLIGHT: usize = 1_000;

/// The requests end after the idle connections have been closed, or in the middle of that.
const WORK: [(&str, &str); 2] = [("1 s after", "1s"), ("at", "0s")];

pub fn run() -> Result<()> {
    // The children inherit it.
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most, most)?;

    for (when, work) in WORK {
        let [ours, theirs] = in_turns(5, |server| stop(["lifespan", "axum"][server], work))?;
        let case = format!("10,000 idle, 1,000 requests that end {when} SIGTERM");
        let figures = [("last response", Target::Under(0.25)), ("SIGTERM", Target::None)];
        for (index, (since, target)) in figures.into_iter().enumerate() {
            let work = format!("{case}: {since} to exit");
            row(&work, ours[index], "axum", theirs[index], Unit::Seconds, target);
        }
    }
    Ok(())
}

fn stop(server: &str, work: &str) -> Result<[f64; 2]> {
    let mut server = Child::start(&["crowded", server, work])?;
    let connect = |count| (0..count).map(|_| idle_connection(server.address)).collect();
    let (idle, in_flight): (Result<Vec<_>>, Result<Vec<_>>) = (connect(IDLE), connect(IN_FLIGHT));
    let (_idle, mut in_flight): (_, Vec<TcpStream>) = (idle?, in_flight?);
    for stream in &mut in_flight {
        stream.write_all(b"GET /slow HTTP/1.1\r\nhost: localhost\r\n\r\n")?;
    }
    // Until every handler runs.
    std::thread::sleep(Duration::from_millis(500));

    let signalled = server.terminate()?;
    for stream in &mut in_flight {
        let mut answer = [0; 512];
        let length = stream.read(&mut answer)?;
        ensure!(answer[..length].starts_with(b"HTTP/1.1 200"), "a request was lost");
    }
    let answered = Instant::now();
    let exited = server.exited()?;
    Ok([answered, signalled].map(|since| (exited - since).as_secs_f64()))
}

#[lifespan]
struct App {}

/// The arguments are the server, and how long requests go on after SIGTERM.
#[tokio::main]
pub async fn serve(arguments: &[String]) -> Result<()> {
    let work = humantime::parse_duration(&arguments[1])?;
    let terminated = tokio_util::sync::CancellationToken::new();
    let mut terminate = signal(SignalKind::terminate())?;
    let guard = terminated.clone().drop_guard();
    tokio::spawn(async move { (terminate.recv().await, drop(guard)) });

    let stop = terminated.clone();
    let slow = async move || {
        stop.cancelled().await;
        tokio::time::sleep(work).await;
    };
    let router = Router::new().route("/small", get(())).route("/slow", get(slow));
    if arguments[0] == "lifespan" {
        let server = Server::with("127.0.0.1:0", |_| router).on_listen(announce);
        return Ok(App::builder().serve(server).await?);
    }
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    announce(listener.local_addr()?);
    let server = axum::serve(listener, router.into_make_service());
    Ok(server.with_graceful_shutdown(terminated.cancelled_owned()).await?)
}
