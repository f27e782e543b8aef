//! Clients: wrk for HTTP/1, h2load for HTTP/2, and a bare socket.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;

use anyhow::{Context, Result, ensure};

const SECONDS: &str = "1";

#[derive(Clone, Copy)]
pub enum Protocol {
    KeepAlive,
    ConnectionEach,
    Http2,
}

pub struct Served {
    pub requests: f64,
    pub per_second: f64,
    pub p99: f64,
}

/// Fails unless every request succeeds.
pub fn apply(protocol: Protocol, url: &str) -> Result<Served> {
    match protocol {
        Protocol::KeepAlive => wrk(&[url]),
        Protocol::ConnectionEach => wrk(&["-H", "Connection: close", url]),
        Protocol::Http2 => h2load(url),
    }
}

fn wrk(arguments: &[&str]) -> Result<Served> {
    let report = output(
        Command::new("wrk").args(["-t1", "-c32", "--latency", "-d", SECONDS]).args(arguments),
    )?;
    ensure!(!report.contains("Non-2xx") && !report.contains("Socket errors"), "{report}");
    let words: Vec<_> = report.split_whitespace().collect();
    let beside = |word: &str, offset: isize| {
        let at = words.iter().position(|candidate| *candidate == word);
        let found = at.and_then(|at| words.get(at.checked_add_signed(offset)?));
        found.with_context(|| format!("no `{word}` in {report}"))
    };
    Ok(Served {
        requests: beside("requests", -1)?.parse()?,
        per_second: beside("Requests/sec:", 1)?.parse()?,
        p99: humantime::parse_duration(beside("99%", 1)?)?.as_secs_f64(),
    })
}

fn h2load(url: &str) -> Result<Served> {
    let log = tempfile::NamedTempFile::new()?;
    let mut command = Command::new("h2load");
    output(command.args(["-c4", "-m8", "-D", SECONDS, url, "--log-file"]).arg(log.path()))?;

    let mut latencies = Vec::new();
    for line in std::fs::read_to_string(log.path())?.lines() {
        let [_, "200", microseconds] = line.split('\t').collect::<Vec<_>>()[..] else {
            anyhow::bail!("a request failed: {line}");
        };
        latencies.push(microseconds.parse::<f64>()? / 1e6);
    }
    latencies.sort_by(f64::total_cmp);
    let p99 = *latencies.get(latencies.len() * 99 / 100).context("nothing was served")?;
    let requests = latencies.len() as f64;
    Ok(Served { requests, per_second: requests / SECONDS.parse::<f64>()?, p99 })
}

/// What h2load says at its end.
pub struct Summary {
    pub successes: f64,
    /// Responses with a status of 400 or more.
    pub errors: f64,
    pub has_bodies: bool,
}

impl Summary {
    pub fn of(h2load: &mut Command) -> Result<Self> {
        let report = output(h2load)?;
        let words: Vec<_> = report.split([' ', ',', '(', ')', '\n']).collect();
        let words: Vec<_> = words.into_iter().filter(|word| !word.is_empty()).collect();
        let before = |word: &str| -> Result<f64> {
            let pair = words.windows(2).find(|pair| pair[1] == word);
            Ok(pair.with_context(|| format!("no `{word}` in {report}"))?[0].parse()?)
        };
        ensure!(before("errored")? == 0.0, "{report}");
        let errors = before("4xx")? + before("5xx")?;
        Ok(Self { successes: before("2xx")?, errors, has_bodies: before("data")? > 0.0 })
    }
}

/// What a command prints, if it succeeds.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// A keep-alive connection that has had one answer.
pub fn idle_connection(address: SocketAddr) -> Result<TcpStream> {
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(b"GET /small HTTP/1.1\r\nhost: localhost\r\n\r\n")?;
    let mut answer = [0; 512];
    let length = stream.read(&mut answer)?;
    ensure!(answer[..length].starts_with(b"HTTP/1.1 200"), "the request failed");
    Ok(stream)
}
