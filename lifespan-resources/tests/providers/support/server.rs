use std::fs;
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sqlx::{Connection, MySqlConnection, PgConnection};
use tempfile::TempDir;
use tokio::net::{TcpSocket, TcpStream};

use super::{PASSWORD, eventually};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// A server that one test owns, and can kill, freeze and start again.
pub struct Server {
    kind: Kind,
    command_line: String,
    child: Option<Child>,
    port: Port,
    folder: TempDir,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Postgres,
    MariaDb,
    Redis,
    Nats,
}

impl Server {
    /// It has room for five connections.
    pub async fn postgres() -> Self {
        Self::postgres_with_room_for(5).await
    }

    pub async fn postgres_with_room_for(connections: u32) -> Self {
        let line = format!(
            "postgres -D data -h 127.0.0.1 -p PORT -k FOLDER -c fsync=off \
             -c max_connections={connections} -c superuser_reserved_connections=0"
        );
        let server = Self::new(Kind::Postgres, &line);
        fs::write(server.folder.path().join("password"), PASSWORD).unwrap();
        let initdb = "initdb -D data -U test --pwfile=password --auth=password --no-locale -N";
        assert!(server.command(initdb).status().unwrap().success());
        server.started().await
    }

    /// Without the system tables, which are slow to make, it accepts any password.
    pub async fn mariadb() -> Self {
        let line = "mariadbd --no-defaults --datadir=FOLDER/data --socket=FOLDER/socket --port=PORT \
                    --bind-address=127.0.0.1 --skip-grant-tables --innodb-log-file-size=4M";
        Self::new(Kind::MariaDb, line).started().await
    }

    pub async fn redis() -> Self {
        let line = format!("redis-server --bind 127.0.0.1 --port PORT --requirepass {PASSWORD}");
        Self::new(Kind::Redis, &line).started().await
    }

    pub async fn nats() -> Self {
        Self::nats_with(&format!("user: test, password: {PASSWORD:?}")).await
    }

    pub async fn nats_with(authorization: &str) -> Self {
        let server = Self::new(Kind::Nats, "nats-server -c config -a 127.0.0.1 -p PORT");
        let config = format!("authorization {{ {authorization} }}\n");
        fs::write(server.folder.path().join("config"), config).unwrap();
        server.started().await
    }

    fn new(kind: Kind, command_line: &str) -> Self {
        let (port, folder) = (Port::reserve(), TempDir::new().unwrap());
        let command_line = command_line
            .replace("PORT", &port.address().port().to_string())
            .replace("FOLDER", folder.path().to_str().unwrap());
        let server = Self { kind, command_line, child: None, port, folder };
        server.give_away("");
        server
    }

    fn give_away(&self, name: &str) {
        if is_root() {
            std::os::unix::fs::chown(self.folder.path().join(name), Some(NOBODY), None).unwrap();
        }
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(&self.folder).stdout(Stdio::null()).stderr(Stdio::null());
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    async fn started(mut self) -> Self {
        self.start().await;
        self
    }

    pub async fn start(&mut self) {
        // MariaDB cannot recover from a kill that comes before its first checkpoint.
        if self.kind == Kind::MariaDb {
            let _ = fs::remove_dir_all(self.folder.path().join("data"));
            for name in ["data", "data/test"] {
                fs::create_dir(self.folder.path().join(name)).unwrap();
                self.give_away(name);
            }
        }
        let child = self.command(&self.command_line).spawn();
        self.child = Some(child.expect("the server is not installed; run .ci/resources"));
        eventually(true, async || self.answers().await).await;
    }

    async fn answers(&self) -> bool {
        match self.kind {
            Kind::Postgres => PgConnection::connect(&self.url()).await.is_ok(),
            Kind::MariaDb => MySqlConnection::connect(&self.url()).await.is_ok(),
            Kind::Redis | Kind::Nats => TcpStream::connect(self.port.address()).await.is_ok(),
        }
    }

    pub fn url(&self) -> String {
        let (scheme, user, path) = match self.kind {
            Kind::Postgres => ("postgres", "test", "/postgres"),
            Kind::MariaDb => ("mysql", "test", "/test"),
            Kind::Redis => ("redis", "", ""),
            Kind::Nats => ("nats", "test", ""),
        };
        let password = PASSWORD.replace('@', "%40");
        format!("{scheme}://{user}:{password}@{}{path}", self.port.address())
    }

    pub fn kill(&mut self) {
        if self.child.is_some() {
            // PostgreSQL's way to crash, which leaves no process and no shared memory behind.
            self.signal(if self.kind == Kind::Postgres {
                Signal::SIGQUIT
            } else {
                Signal::SIGKILL
            });
            self.thaw();
            self.child.take().unwrap().wait().unwrap();
        }
    }

    /// It keeps its connections, and answers none.
    pub fn freeze(&self) {
        self.signal(Signal::SIGSTOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::SIGCONT);
    }

    /// Also to its children, since PostgreSQL has one for each connection.
    fn signal(&self, signal: Signal) {
        let id = self.child.as_ref().unwrap().id();
        kill(Pid::from_raw(id.cast_signed()), signal).unwrap();
        for entry in fs::read_dir("/proc").unwrap().flatten() {
            let status = fs::read_to_string(entry.path().join("status")).unwrap_or_default();
            if status.contains(&format!("\nPPid:\t{id}\n"))
                && let Ok(child) = entry.file_name().to_string_lossy().parse()
            {
                let _ = kill(Pid::from_raw(child), signal);
            }
        }
    }

    /// The connections that clients have not yet closed, as the kernel lists them.
    pub fn connections(&self) -> usize {
        const ESTABLISHED: &str = "01";
        let port = format!(":{:04X}", self.port.address().port());
        let table = fs::read_to_string("/proc/net/tcp").unwrap();
        let rows = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
        rows.filter(|row| row[2].ends_with(&port) && row[3] == ESTABLISHED).count()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

fn is_root() -> bool {
    std::os::unix::fs::MetadataExt::uid(&fs::metadata("/proc/self").unwrap()) == 0
}

/// A loopback port that stays this test's while its server is down. On Linux a socket that is bound
/// but does not listen refuses connections, and lets a server with SO_REUSEADDR bind as well.
pub struct Port(TcpSocket);

impl Port {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self(socket)
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }
}
