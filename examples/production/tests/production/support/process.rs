use std::fs;
use std::net::SocketAddr;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use reqwest::Response;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::{PATIENCE, Port, eventually, http, json};

/// The binary's environment. It inherits nothing.
#[derive(Clone, Default)]
pub struct Notes(Vec<(&'static str, String)>);

impl Notes {
    pub fn env(mut self, name: &'static str, value: impl ToString) -> Self {
        self.0.push((name, value.to_string()));
        self
    }

    pub fn migrate(self) -> Process {
        self.spawn("migrate")
    }

    /// Waits until it is ready.
    pub async fn serve(self) -> Replica {
        let replica = self.launch();
        let phase = async || replica.readiness().await.map(|(_, body)| body["phase"].clone());
        eventually(Some("ready".into()), phase).await;
        replica
    }

    pub fn launch(self) -> Replica {
        let (api, probes) = (Port::reserve(), Port::reserve());
        let notes =
            self.env("LISTEN_ADDRESS", api.address()).env("PROBE_ADDRESS", probes.address());
        Replica { process: notes.spawn("serve"), api, probes }
    }

    pub fn spawn(self, command: &str) -> Process {
        let output = NamedTempFile::new().unwrap();
        let child = Command::new(env!("CARGO_BIN_EXE_notes"))
            .arg(command)
            .env_clear()
            .env("LIFESPAN_STOP_TIMEOUT", "25s")
            .envs(self.0)
            .stdout(output.as_file().try_clone().unwrap())
            .stderr(output.as_file().try_clone().unwrap())
            .kill_on_drop(true)
            .spawn();
        Process { child: child.unwrap(), output }
    }
}

pub struct Process {
    child: Child,
    output: NamedTempFile,
}

impl Process {
    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().unwrap().try_into().unwrap()), signal).unwrap();
    }

    /// Gives everything that it wrote.
    pub async fn exits_with(&mut self, code: i32) -> String {
        let status = timeout(PATIENCE, self.child.wait()).await.expect("it is still running");
        assert_eq!(status.unwrap().code(), Some(code));
        self.output()
    }

    pub async fn logs(&self, text: &str) {
        eventually(true, async || self.output().contains(text)).await;
    }

    fn output(&self) -> String {
        fs::read_to_string(&self.output).unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Shown if the test fails.
        println!("{}", self.output());
    }
}

pub struct Replica {
    pub process: Process,
    api: Port,
    probes: Port,
}

impl Replica {
    pub fn address(&self) -> SocketAddr {
        self.api.address()
    }

    pub async fn stop(&mut self) -> String {
        self.process.signal(Signal::SIGTERM);
        self.process.exits_with(0).await
    }

    pub async fn post(&self, text: &str) -> Response {
        post(&http(), self.address(), text).await.unwrap()
    }

    pub async fn create(&self, text: &str) -> i64 {
        let response = self.post(text).await;
        assert_eq!(response.status(), 201);
        json(response).await["id"].as_i64().unwrap()
    }

    pub async fn get(&self, id: i64) -> Response {
        http().get(format!("http://{}/notes/{id}", self.address())).send().await.unwrap()
    }

    /// Checks the note's text, and says whether it came from the cache.
    pub async fn read(&self, id: i64, text: &str) -> String {
        let response = self.get(id).await;
        assert_eq!(response.status(), 200);
        let source = response.headers()["x-cache"].to_str().unwrap().to_owned();
        assert_eq!(json(response).await, json!({ "id": id, "text": text }));
        source
    }

    /// Waits until `/readyz` has this code, and this status for the field.
    pub async fn reports(&self, code: u16, field: &str, status: &str) {
        let seen =
            async || self.readiness().await.map(|(c, body)| (c, body["fields"][field].clone()));
        eventually(Some((code, status.into())), seen).await;
    }

    pub async fn is_live(&self) -> bool {
        self.probe("livez").await.is_some_and(|(code, _)| code == 200)
    }

    async fn readiness(&self) -> Option<(u16, Value)> {
        self.probe("readyz").await
    }

    async fn probe(&self, path: &str) -> Option<(u16, Value)> {
        let url = format!("http://{}/{path}", self.probes.address());
        let response = http().get(url).send().await.ok()?;
        Some((response.status().as_u16(), json(response).await))
    }
}

pub(super) async fn post(
    client: &reqwest::Client,
    address: SocketAddr,
    text: &str,
) -> reqwest::Result<Response> {
    let request = client.post(format!("http://{address}/notes"));
    let body = json!({ "text": text }).to_string();
    request.header("content-type", "application/json").body(body).send().await
}
