use async_nats::ConnectOptions;
use async_nats::jetstream::{self, stream::Stream};
use serde_json::Value;

use super::daemon::Daemon;
use super::{Port, eventually, http, json};

const PASSWORD: &str = "p@ss";

pub struct Nats {
    daemon: Daemon,
    port: Port,
    monitor: Port,
}

impl Nats {
    pub async fn new() -> Self {
        let (port, monitor) = (Port::reserve(), Port::reserve());
        let command = format!(
            "nats-server --jetstream --store_dir . --user notes --pass {PASSWORD} \
             --addr 127.0.0.1 --port {} --http_port {}",
            port.address().port(),
            monitor.address().port(),
        );
        let mut nats = Self { daemon: Daemon::new(&command), port, monitor };
        nats.start().await;
        nats
    }

    pub async fn start(&mut self) {
        self.daemon.start();
        eventually(true, async || self.connect().await.is_ok()).await;
    }

    pub async fn kill(&mut self) {
        self.daemon.kill().await;
    }

    pub fn url(&self) -> String {
        format!("nats://notes:{}@{}", PASSWORD.replace('@', "%40"), self.port.address())
    }

    /// The service's, as the server's monitoring port lists them.
    pub async fn connections(&self) -> usize {
        let response = http().get(format!("http://{}/connz", self.monitor.address())).send().await;
        let report = json(response.unwrap()).await;
        let connections = report["connections"].as_array().into_iter().flatten();
        connections.filter(|connection| connection["name"] == "notes").count()
    }

    /// Every message in the stream, in the order of the notes' ids.
    pub async fn notes(&self) -> Vec<(i64, String)> {
        let stream = self.stream().await;
        let mut notes = Vec::new();
        for sequence in 1..=stream.cached_info().state.last_sequence {
            let message = stream.get_raw_message(sequence).await.unwrap();
            let note: Value = serde_json::from_slice(&message.payload).unwrap();
            notes.push((note["id"].as_i64().unwrap(), note["text"].as_str().unwrap().to_owned()));
        }
        notes.sort();
        notes
    }

    async fn stream(&self) -> Stream {
        jetstream::new(self.connect().await.unwrap()).get_stream("NOTES").await.unwrap()
    }

    async fn connect(&self) -> Result<async_nats::Client, async_nats::ConnectError> {
        let options = ConnectOptions::with_user_and_password("notes".into(), PASSWORD.into());
        options.max_reconnects(1).connect(self.port.address().to_string()).await
    }
}
