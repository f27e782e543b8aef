//! A PostgreSQL or a Redis of one test's own, which it may kill and start again.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;
use tokio::net::{TcpSocket, TcpStream};

use crate::served::until;

/// The user and the group `nobody`.
const NOBODY: u32 = 65534;

pub struct Daemon {
    pub address: SocketAddr,
    command: Command,
    is_postgres: bool,
    child: Option<Child>,
    folder: TempDir,
    /// Bound but not listening, so that nobody else gets the port while the daemon is down.
    _port: TcpSocket,
}

impl Daemon {
    pub async fn redis() -> Self {
        let mut redis = Self::new("redis-server --bind 127.0.0.1 --port", false);
        redis.start().await;
        redis
    }

    /// Its superuser is `admin`, with the password `admin`.
    pub async fn postgres() -> Self {
        let options = "-c fsync=off -c unix_socket_directories= -h 127.0.0.1";
        let mut postgres = Self::new(&format!("postgres -D data {options} -p"), true);
        fs::write(postgres.folder.path().join("password"), "admin").unwrap();
        // SCRAM's key stretching would take most of the time of a debug build.
        let initdb = "initdb -D data -U admin --pwfile=password --auth=md5 --no-locale --no-sync";
        let made = command(initdb, &postgres.folder).status();
        assert!(made.expect("cannot run initdb; .ci/reloading installs it").success());
        postgres.start().await;
        postgres
    }

    /// The port is added to the end of `command_line`.
    fn new(command_line: &str, is_postgres: bool) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), TcpSocket::new_v4().unwrap());
        port.set_reuseaddr(true).unwrap();
        port.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = port.local_addr().unwrap();
        let command = command(&format!("{command_line} {}", address.port()), &folder);
        Self { address, command, is_postgres, child: None, folder, _port: port }
    }

    pub async fn start(&mut self) {
        until("the daemon to accept", async || {
            // PostgreSQL refuses to start until the children of a killed one have gone.
            if self.child.as_mut().is_none_or(|child| child.try_wait().unwrap().is_some()) {
                let child = self.command.spawn();
                self.child = Some(child.expect("cannot run it; .ci/reloading installs it"));
            }
            match self.is_postgres {
                true => PgConnection::connect(&self.admin_url("postgres")).await.is_ok(),
                false => TcpStream::connect(self.address).await.is_ok(),
            }
        })
        .await;
    }

    /// Sends SIGKILL.
    pub fn kill(&mut self) {
        let mut child = self.child.take().unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
    }

    pub fn admin_url(&self, database: &str) -> String {
        format!("postgres://admin:admin@{}/{database}", self.address)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            // On SIGQUIT, PostgreSQL ends its children and frees its shared memory.
            let signal = if self.is_postgres { Signal::SIGQUIT } else { Signal::SIGKILL };
            let _ = kill(Pid::from_raw(child.id().cast_signed()), signal);
            let _ = child.wait();
        }
        if std::thread::panicking() {
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            eprintln!("The daemon said:\n{log}");
        }
    }
}

fn command(command_line: &str, folder: &TempDir) -> Command {
    let mut words = command_line.split(' ');
    let mut command = Command::new(words.next().unwrap());
    let log = File::options().create(true).append(true).open(folder.path().join("log")).unwrap();
    // PostgreSQL refuses to run as root.
    if log.metadata().unwrap().uid() == 0 {
        chown(folder, Some(NOBODY), Some(NOBODY)).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }
    command.args(words).current_dir(folder).stdin(Stdio::null());
    command.stdout(log.try_clone().unwrap()).stderr(log);
    command
}
