//! A real HAProxy, which checks `/readyz` and never retries.

use std::net::SocketAddr;
use std::path::PathBuf;

use lifespan_tests::process::Process;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, UnixStream};

use crate::home::{Home, until};

/// Bound but not listening, so that the system gives it to nobody else between two instances.
pub struct Port {
    pub address: SocketAddr,
    _socket: TcpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self { address: socket.local_addr().unwrap(), _socket: socket }
    }
}

pub struct Proxy {
    pub port: Port,
    stats: PathBuf,
    _process: Process,
}

impl Proxy {
    pub async fn start(home: &Home, [first, second]: &[Port; 2]) -> Self {
        let (port, stats) = (Port::reserve(), home.path("haproxy.sock"));
        let config = format!(
            "global
                maxconn 100
                stats socket {}
            listen notes
                mode http
                bind {}
                retries 0
                timeout connect 30s
                timeout client 30s
                timeout server 30s
                timeout check 30s
                balance roundrobin
                option httpchk GET /readyz
                default-server check inter 100ms fall 2 rise 2
                server instance0 {}
                server instance1 {}\n",
            stats.display(),
            port.address,
            first.address,
            second.address,
        );
        std::fs::write(home.path("haproxy.cfg"), config).unwrap();
        let mut command = home.command("haproxy");
        command.args(["-db", "-f", "haproxy.cfg"]);
        let proxy = Self { port, stats, _process: Process::start(command) };
        proxy.wait_until(0, "UP").await;
        proxy.wait_until(1, "UP").await;
        proxy
    }

    pub async fn wait_until(&self, instance: usize, status: &str) {
        let (row, cell) = (format!("notes,instance{instance},"), format!(",{status},"));
        until(&format!("HAProxy to find instance {instance} {status}"), async || {
            let table = self.stats().await.unwrap_or_default();
            table.lines().any(|line| line.starts_with(&row) && line.contains(&cell))
        })
        .await;
    }

    async fn stats(&self) -> std::io::Result<String> {
        let (mut socket, mut table) = (UnixStream::connect(&self.stats).await?, String::new());
        socket.write_all(b"show stat\n").await?;
        socket.read_to_string(&mut table).await?;
        Ok(table)
    }
}
