//! Whoever reads the process's output may go away, or stop reading.

use std::io::{self, BufRead, BufReader};
use std::process::Command;

use lifespan_tests::client::get;
use lifespan_tests::process::{Process, Signal};
use lifespan_tests::soon;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::fixture::*;

/// Starts `command` with one pipe for both streams, and reads that up to a line with `text`.
fn start_until(mut command: Command, text: &str) -> (Process, String, impl BufRead + use<>) {
    let (reader, writer) = io::pipe().unwrap();
    command.stdout(writer.try_clone().unwrap()).stderr(writer);
    let process = Process::start_unheard(command);
    let mut reader = BufReader::new(reader);
    let line = (&mut reader).lines().map(Result::unwrap).find(|line| line.contains(text)).unwrap();
    (process, line, reader)
}

#[tokio::test]
async fn closed_streams_skip_no_release_and_change_no_exit_code() {
    let endings = [("worker.stop=succeed", 0), ("worker.stop=fail", 1), ("worker.stop=panic", 1)];
    each(pairs(FLAVORS, endings), async |(flavor, (ending, code))| {
        let database = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let upstream = format!("upstream={}", database.local_addr().unwrap());
        let command = command(&[flavor, ending, &upstream, "server=axum@127.0.0.1:0"]);
        let (mut process, line, reader) = start_until(command, "listening");
        drop(reader);

        let address = line.rsplit('=').next().unwrap().parse().unwrap();
        assert_eq!(get(address, "/answer/connect").await.unwrap().status, 200);
        assert_eq!(get(address, "/answer/panic").await.unwrap().status, 500);
        let (mut connection, _) = database.accept().await.unwrap();
        process.terminate();

        soon("the release", connection.read_exact(&mut [0; 3])).await.unwrap();
        connection.write_all(b"!").await.unwrap();
        process.exit().await.code(code);
    })
    .await;
}

#[tokio::test]
async fn streams_that_are_closed_from_the_start_change_no_exit_code() {
    each(
        pairs(["log=on", "log=off"], [("body=succeed", 0), ("db.acquire=fail", 3)]),
        async |(log, (step, code))| {
            let mut command = command(&["call=run", log, step]);
            command.stdout(io::pipe().unwrap().1).stderr(io::pipe().unwrap().1);
            Process::start_unheard(command).exit().await.code(code);
        },
    )
    .await;
}

#[tokio::test]
async fn a_full_pipe_cannot_keep_the_process_past_its_deadline() {
    each(FLAVORS, async |flavor| {
        let command = command(&[flavor, SHORT_STOP, "worker.run=flood"]);
        let (mut process, _, _unread) = start_until(command, "xxx");
        process.signal(Signal::SIGTERM);
        process.exit().await.code(1);
    })
    .await;
}
