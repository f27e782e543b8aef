//! The table's columns, and a client for each.

use std::fmt::{self, Display};
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::{Deref, DerefMut};
use std::process::Command;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{fs, io, thread};

use bytes::Bytes;
use http_body_util::Full;
use hyper::Request;
use lifespan_tests::client::{Frames, Http1, Http2, Response, Stream, tcp};
use lifespan_tests::process::{Exit, Process, Signal, command};
use lifespan_tests::soon;
use rcgen::{CertifiedKey, KeyPair};
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

/// Short enough to wait for, and long enough for the releases on a busy machine.
pub const SHORT_STOP: &str = "stop_timeout=4";

/// The end of the log of a teardown that went well.
pub const RELEASES: [&str; 3] = ["cache.release ends", "db.release ends", "telemetry.release ends"];

#[derive(Clone, Copy)]
pub struct Column {
    pub framework: &'static str,
    pub http2: bool,
    pub tls: bool,
    pub flavor: &'static str,
}

fn columns() -> impl Iterator<Item = Column> {
    let protocols =
        [("axum", false), ("axum", true), ("actix", false), ("actix", true), ("tonic", true)];
    protocols.into_iter().flat_map(|(framework, http2)| {
        [false, true].into_iter().flat_map(move |tls| {
            ["multi_thread", "current_thread"].map(|flavor| Column {
                framework,
                http2,
                tls,
                flavor,
            })
        })
    })
}

/// Runs `cell` for every column.
pub fn row(cell: impl AsyncFn(Column) + Sync) {
    row_where(|_| true, cell);
}

/// Runs `cell` for some columns.
pub fn row_where(applies: impl Fn(&Column) -> bool, cell: impl AsyncFn(Column) + Sync) {
    run_cells(columns().filter(applies), cell);
}

/// The same, with columns for the servers of the examples, which use only public items.
pub fn row_with_examples(applies: impl Fn(&Column) -> bool, cell: impl AsyncFn(Column) + Sync) {
    let examples = ["poem", "lines"].into_iter().flat_map(|framework| {
        ["multi_thread", "current_thread"].map(|flavor| Column {
            framework,
            http2: false,
            tls: false,
            flavor,
        })
    });
    run_cells(columns().chain(examples).filter(applies), cell);
}

/// Cells mostly wait, so each has a thread.
fn run_cells(columns: impl Iterator<Item = Column>, cell: impl AsyncFn(Column) + Sync) {
    let cell = &cell;
    thread::scope(|scope| {
        let start = |column: Column| {
            let thread = thread::Builder::new().name(column.to_string());
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            (column, thread.spawn_scoped(scope, move || runtime.unwrap().block_on(cell(column))))
        };
        let cells: Vec<_> = columns.map(start).collect();
        assert!(!cells.is_empty());
        let failed: Vec<_> = cells
            .into_iter()
            .filter_map(|(column, cell)| cell.unwrap().join().is_err().then(|| column.to_string()))
            .collect();
        assert!(failed.is_empty(), "failed for {failed:#?}");
    });
}

impl Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (version, tls) = (1 + u8::from(self.http2), if self.tls { "+TLS" } else { "" });
        write!(f, "{} HTTP/{version}{tls} {}", self.framework, self.flavor)
    }
}

static IDENTITY: LazyLock<CertifiedKey<KeyPair>> =
    LazyLock::new(|| rcgen::generate_simple_self_signed(["test".to_owned()]).unwrap());

impl Column {
    pub fn is_grpc(self) -> bool {
        self.framework == "tonic"
    }

    pub fn is_http(&self) -> bool {
        self.framework != "lines"
    }

    /// For rows that neither TLS nor the flavour can affect.
    pub fn is_plain(&self) -> bool {
        !self.tls && self.flavor == "multi_thread"
    }

    /// The argument that adds a server of this column.
    pub fn server(self, address: impl Display) -> String {
        format!("server={}@{address}", self.framework)
    }

    /// The fixture without a server. Its stop would outlast a test's patience, so a test that sees
    /// it exit knows that it did not wait for the deadline.
    pub fn command(self) -> Command {
        let mut command = command(env!("CARGO_BIN_EXE_fixture"));
        command.arg(format!("flavor={}", self.flavor)).arg("stop_timeout=600");
        command
    }

    pub async fn start(self, arguments: &[&str]) -> Service {
        let mut command = self.command();
        command.arg(self.server(own_address())).args(arguments);
        self.launch(command).await
    }

    pub async fn launch(self, mut command: Command) -> Service {
        let folder = self.tls.then(|| {
            let folder = TempDir::new().unwrap();
            fs::write(folder.path().join("certificate.der"), IDENTITY.cert.der()).unwrap();
            fs::write(folder.path().join("key.der"), IDENTITY.signing_key.serialize_der()).unwrap();
            command.arg(format!("tls={}", folder.path().display()));
            folder
        });
        let process = Process::start(command);
        let address = process.address().await;
        drop(folder);
        Service { process, column: self, address }
    }

    /// Shakes hands, if this column has TLS.
    pub async fn secure(self, stream: TcpStream) -> io::Result<Box<dyn Stream>> {
        if !self.tls {
            return Ok(Box::new(stream));
        }
        let connect =
            TlsConnector::from(self.tls_config()).connect("test".try_into().unwrap(), stream);
        Ok(Box::new(soon("a handshake", connect).await?))
    }

    #[allow(deprecated, reason = "ring builds much faster than aws-lc-rs")]
    pub fn tls_config(self) -> Arc<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add(IDENTITY.cert.der().clone()).unwrap();
        let mut config = ClientConfig::builder_with_provider(ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols = vec![if self.http2 { "h2" } else { "http/1.1" }.into()];
        Arc::new(config)
    }

    pub async fn client(self, stream: TcpStream) -> io::Result<Client> {
        self.client_over(self.secure(stream).await?).await
    }

    pub async fn client_over(self, stream: Box<dyn Stream>) -> io::Result<Client> {
        Ok(match (self.http2, self.is_grpc()) {
            _ if !self.is_http() => Client::Lines(Http1::over(stream)),
            (false, _) => Client::Http1(Http1::over(stream)),
            (true, false) => Client::Http2(Http2::over(stream).await?),
            (true, true) => Client::Grpc(Http2::over(stream).await?),
        })
    }

    /// A whole request for `path`, as the first bytes of a connection.
    pub fn first_request(self, path: &str) -> Vec<u8> {
        if self.http2 {
            let settings = Frames::encode(Frames::SETTINGS, 0, 0, &[]);
            [Frames::PREFACE, &settings, &self.request(1, path)].concat()
        } else {
            self.request(1, path)
        }
    }

    /// A whole request for `path`. Only HTTP/2 has a use for `stream`.
    pub fn request(self, stream: u32, path: &str) -> Vec<u8> {
        if !self.http2 {
            return format!("GET {path} HTTP/1.1\r\nhost: test\r\n\r\n").into_bytes();
        }
        let head = Frames::header_block(&[
            (":method", "POST"),
            (":scheme", "http"),
            (":authority", "test"),
            (":path", path),
            ("content-type", "application/grpc"),
        ]);
        let head = Frames::encode(Frames::HEADERS, Frames::END_HEADERS, stream, &head);
        [head, Frames::encode(Frames::DATA, Frames::END_STREAM, stream, EMPTY_MESSAGE)].concat()
    }
}

/// On Linux each service gets a loopback address of its own, so that a client which finds its port
/// closed cannot reach another process that has been given the same one since.
pub fn own_address() -> SocketAddr {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let [high, low] = NEXT.fetch_add(1, Ordering::Relaxed).to_be_bytes();
    let ours = Ipv4Addr::new(127, 1 + (std::process::id() % 250) as u8, high, low);
    (if cfg!(target_os = "linux") { ours } else { Ipv4Addr::LOCALHOST }, 0).into()
}

pub struct Service {
    process: Process,
    column: Column,
    pub address: SocketAddr,
}

impl Service {
    pub async fn stream(&self) -> Box<dyn Stream> {
        self.column.secure(tcp(self.address).await.unwrap()).await.unwrap()
    }

    pub async fn connect(&self) -> Client {
        self.column.client(tcp(self.address).await.unwrap()).await.unwrap()
    }

    /// Sends a request on a connection of its own, which stays open.
    pub async fn begin(&self, path: &'static str) -> Call {
        let mut client = self.connect().await;
        Call(tokio::spawn(async move { (client.call(path).await, client) }))
    }

    /// A request whose handler is running, and waits for [`Self::go`].
    pub async fn begin_waiting(&self) -> Call {
        let call = self.begin("/answer/wait").await;
        self.wait_for("request begins").await;
        call
    }

    /// Lets everything go on that was told to wait.
    pub fn go(&self) {
        self.signal(Signal::SIGUSR1);
    }

    /// Sends SIGTERM, and waits until connections are refused.
    pub async fn close(&self) {
        self.terminate();
        self.wait_for("cause=SIGTERM").await;
        refused(self.address).await;
    }

    /// Waits for an exit with 0 after `events`, and then all the releases.
    pub async fn stops_cleanly_after(&mut self, events: &[&str]) -> Exit {
        let exit = self.exit().await;
        exit.code(0).logged(&[events, &RELEASES].concat());
        exit
    }
}

pub async fn refused(address: SocketAddr) {
    soon("the listener to close", async {
        while !tcp(address).await.is_err_and(|e| e.kind() == io::ErrorKind::ConnectionRefused) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}

impl Deref for Service {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Service {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}

pub struct Call(tokio::task::JoinHandle<(io::Result<Response>, Client)>);

impl Call {
    pub async fn result(self) -> io::Result<Response> {
        self.0.await.unwrap().0
    }

    pub async fn succeeds(self) -> Response {
        let response = self.result().await.unwrap();
        assert_done(&response);
        response
    }

    pub async fn gets_cut_off(self) {
        let result = self.result().await;
        assert!(result.is_err(), "it got {result:?}");
    }
}

#[track_caller]
pub fn assert_done(response: &Response) {
    assert!(response.status == 200 && response.body.ends_with("done"), "it got {response:?}");
}

const EMPTY_MESSAGE: &[u8] = &[0; 5];

pub enum Client {
    Http1(Http1),
    Http2(Http2),
    Grpc(Http2),
    /// Sends a path as a line, and takes the next line as the body.
    Lines(Http1),
}

impl Client {
    /// A gRPC status other than OK is an error, and a gRPC body keeps its framing.
    pub async fn call(&mut self, path: &str) -> io::Result<Response> {
        let Self::Grpc(client) = self else { return self.get(path).await };
        let request = Request::post(format!("http://test{path}"))
            .header("content-type", "application/grpc")
            .body(Full::new(Bytes::from_static(EMPTY_MESSAGE)));
        let response = client.send(request.unwrap()).await?;
        match response.header("grpc-status") {
            Some("0") => Ok(response),
            status => Err(io::Error::other(format!("gRPC status {status:?}"))),
        }
    }

    pub async fn get(&mut self, path: &str) -> io::Result<Response> {
        match self {
            Self::Http1(client) => client.get(path).await,
            Self::Lines(client) => {
                client.send(format!("{path}\n")).await?;
                Ok(Response { status: 200, body: client.line().await?, ..Response::default() })
            }
            Self::Http2(client) | Self::Grpc(client) => client.get(path).await,
        }
    }

    pub async fn hello(&mut self) -> Response {
        let response = self.call("/answer/hello").await.unwrap();
        assert_done(&response);
        response
    }

    pub async fn closed(&mut self) {
        match self {
            Self::Http1(client) | Self::Lines(client) => assert_eq!(client.closed().await, b""),
            Self::Http2(client) | Self::Grpc(client) => client.closed().await,
        }
    }
}
