//! A folder in which the service keeps its files, and what the tests ask of the service.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

use lifespan_tests::client::{Http1, Response, get, tcp};
use lifespan_tests::process::{Process, command};
use lifespan_tests::soon;
use serde_json::{Value, json};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, SqliteConnection};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub const SERVICE: &str = env!("CARGO_BIN_EXE_notes-service");

pub struct Home(TempDir);

impl Home {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Every setting but the port is left at its default.
    pub fn command(&self, program: &str) -> Command {
        let mut command = command(program);
        command.current_dir(self.0.path()).env("PORT", "0");
        for name in ["SETTINGS_FILE", "DATABASE_URL", "DELIVERY_FILE", "NO_COLOR"] {
            command.env_remove(name);
        }
        command
    }

    pub fn launch(&self, variables: &[(&str, &str)]) -> Process {
        let mut command = self.command(SERVICE);
        command.envs(variables.iter().copied());
        Process::start(command)
    }

    pub async fn start(&self, variables: &[(&str, &str)]) -> (Process, SocketAddr) {
        let service = self.launch(variables);
        let address = service.address().await;
        (service, address)
    }

    pub async fn database(&self) -> SqliteConnection {
        let options = SqliteConnectOptions::new().filename(self.path("notes.db"));
        options.busy_timeout(lifespan_tests::PATIENCE).connect().await.unwrap()
    }

    pub async fn sql(&self, statements: &'static str) {
        sqlx::raw_sql(statements).execute(&mut self.database().await).await.unwrap();
    }

    pub async fn stored(&self) -> Vec<String> {
        let texts = sqlx::query_scalar("select text from notes order by id");
        texts.fetch_all(&mut self.database().await).await.unwrap()
    }

    /// The texts in the delivery file, once the outbox is empty.
    pub async fn delivered(&self) -> Vec<String> {
        let mut db = self.database().await;
        until("an empty outbox", async || {
            let waiting = sqlx::query("select 1 from outbox").fetch_all(&mut db).await;
            waiting.unwrap().is_empty()
        })
        .await;
        let lines = fs::read_to_string(self.path("delivered.jsonl")).unwrap();
        lines.lines().map(|line| text(&serde_json::from_str(line).expect(line))).collect()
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

fn text(note: &Value) -> String {
    note["text"].as_str().unwrap().to_owned()
}

pub async fn post_on(client: &mut Http1, text: &str) -> io::Result<Response> {
    client.post("/notes", "application/json", &json!({ "text": text }).to_string()).await
}

pub async fn post(address: SocketAddr, text: &str) -> u16 {
    post_on(&mut Http1::connect(address).await.unwrap(), text).await.unwrap().status
}

pub async fn list(address: SocketAddr) -> Vec<String> {
    let notes = get(address, "/notes").await.unwrap().body;
    serde_json::from_str::<Vec<Value>>(&notes).unwrap().iter().map(text).collect()
}

/// A POST whose body the service is waiting for.
pub struct HalfSent {
    stream: TcpStream,
    body: String,
}

impl HalfSent {
    pub async fn post(address: SocketAddr, text: &str) -> Self {
        let (mut stream, body) = (tcp(address).await.unwrap(), json!({ "text": text }).to_string());
        let head = format!(
            "POST /notes HTTP/1.1\r\nhost: test\r\ncontent-type: application/json\r\n\
             content-length: {}\r\nexpect: 100-continue\r\n\r\n",
            body.len()
        );
        stream.write_all(head.as_bytes()).await.unwrap();
        let mut answer = [0; 25];
        soon("100 Continue", stream.read_exact(&mut answer)).await.unwrap();
        assert_eq!(&answer, b"HTTP/1.1 100 Continue\r\n\r\n");
        Self { stream, body }
    }

    pub async fn finish(mut self) -> TcpStream {
        self.stream.write_all(self.body.as_bytes()).await.unwrap();
        self.stream
    }
}
