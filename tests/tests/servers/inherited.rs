//! Sockets that a supervisor passes with `LISTEN_FDS`. The test plays the supervisor.

use std::fmt::Display;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::process::Command;
use std::{fs, iter};

use lifespan_tests::client::get;
use lifespan_tests::process::{Process, activated};
use socket2::{Domain, Socket, Type};
use tempfile::TempDir;
use tokio::net::UnixStream;

use crate::table::{Column, assert_done, own_address, row, row_where};

const FIXTURE: &str = env!("CARGO_BIN_EXE_fixture");
const AXUM: Column = Column { framework: "axum", http2: false, tls: false, flavor: "multi_thread" };
const UNADOPTED: &str = "no server has the address of an inherited socket";

fn command(column: Column, address: impl Display, socket: impl AsFd, prelude: &str) -> Command {
    let mut command = activated(FIXTURE, socket, prelude);
    command.args(column.command().get_args()).arg(column.server(address));
    command
}

fn listener() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind(own_address()).unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// On every interface, as systemd binds a bare port.
fn ipv6_wildcard() -> (Socket, u16) {
    let socket = Socket::new(Domain::IPV6, Type::STREAM, None).unwrap();
    socket.set_only_v6(false).unwrap();
    socket.bind(&SocketAddr::from((Ipv6Addr::UNSPECIFIED, 0)).into()).unwrap();
    socket.listen(16).unwrap();
    let port = socket.local_addr().unwrap().as_socket().unwrap().port();
    (socket, port)
}

#[test]
fn a_client_that_comes_between_two_processes_is_served_by_the_second() {
    row(async |column| {
        let (listener, address) = listener();
        let mut first = column.launch(command(column, address, &listener, "")).await;
        first.connect().await.hello().await;
        first.terminate();
        first.stops_cleanly_after(&[]).await.never_said(UNADOPTED);

        let waiting = lifespan_tests::client::tcp(address).await.unwrap();
        let _second = column.launch(command(column, address, &listener, "")).await;
        column.client(waiting).await.unwrap().hello().await;
    });
}

#[test]
fn the_backlog_is_left_to_the_next_process() {
    row_where(Column::is_plain, async |column| {
        let (listener, address) = listener();
        // It cannot have accepted more clients than it has descriptors.
        let mut service = column.launch(command(column, address, &listener, "ulimit -n 64")).await;
        let clients: Vec<_> = (0..80).map(|_| TcpStream::connect(address).unwrap()).collect();
        service.terminate();
        service.stops_cleanly_after(&[]).await.never_said("dropped");

        listener.set_nonblocking(true).unwrap();
        let last = iter::from_fn(|| listener.accept().ok()).last().map(|(_, peer)| peer);
        assert_eq!(last, clients[79].local_addr().ok());
    });
}

#[test]
fn a_unix_socket_is_adopted_by_any_of_its_paths_and_is_not_removed() {
    row_where(Column::is_plain, async |column| {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("api.sock");
        let listener = UnixListener::bind(&path).unwrap();
        for name in [path.to_str().unwrap(), "api.sock"] {
            let waiting = UnixStream::connect(&path).await.unwrap();
            let mut command = command(column, format!("unix:{name}"), &listener, "");
            command.current_dir(&folder);
            let mut process = Process::start(command);
            column.client_over(Box::new(waiting)).await.unwrap().hello().await;
            process.terminate();
            process.exit().await.code(0);
            assert!(path.exists());
        }
    });
}

#[tokio::test]
async fn a_host_name_adopts_a_socket_that_it_resolves_to() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let name = format!("localhost:{}", address.port());
    let service = AXUM.launch(command(AXUM, name, &listener, "")).await;
    assert_eq!(service.address, address);
    service.connect().await.hello().await;
}

#[tokio::test]
async fn either_wildcard_adopts_the_other() {
    let (both, port) = ipv6_wildcard();
    let ipv4 = TcpListener::bind("0.0.0.0:0").unwrap();
    let cases = [
        ("0.0.0.0", both.as_fd(), port),
        ("[::]", ipv4.as_fd(), ipv4.local_addr().unwrap().port()),
    ];
    for (host, socket, port) in cases {
        let _process = AXUM.launch(command(AXUM, format!("{host}:{port}"), socket, "")).await;
        assert_done(&get((Ipv4Addr::LOCALHOST, port).into(), "/answer/hello").await.unwrap());
    }
}

#[tokio::test]
async fn a_server_for_this_machine_alone_is_not_opened_to_the_network() {
    let (socket, port) = ipv6_wildcard();
    let exit = Process::start(command(AXUM, format!("127.0.0.1:{port}"), socket, "")).exit().await;
    exit.code(3).reported(&["cannot listen on", &format!("(inherited: [::]:{port})"), "in use"]);
}

#[tokio::test]
async fn a_socket_that_no_server_adopts_is_named() {
    let (listener, address) = listener();
    let service = AXUM.launch(command(AXUM, own_address(), listener, "")).await;
    assert!(service.wait_for(UNADOPTED).await.contains(&address.to_string()));
    service.connect().await.hello().await;
}

#[tokio::test]
async fn two_servers_do_not_share_a_socket() {
    let (listener, address) = listener();
    let mut command = command(AXUM, address, listener, "");
    command.arg(format!("server=actix@{address}"));
    Process::start(command).exit().await.code(3).reported(&["cannot listen on", "in use"]);
}

#[tokio::test]
async fn sockets_that_are_not_meant_for_this_process_are_left_alone() {
    for prelude in ["LISTEN_PID=1", "unset LISTEN_PID", "LISTEN_PID=", "LISTEN_FDS="] {
        let (listener, address) = listener();
        let exit = Process::start(command(AXUM, address, listener, prelude)).exit().await;
        exit.code(3).reported(&["cannot listen on", "in use"]).never_said("inherited");
    }
}

#[tokio::test]
async fn a_datagram_socket_on_the_same_port_is_not_adopted() {
    let socket = UdpSocket::bind(own_address()).unwrap();
    let service = AXUM.launch(command(AXUM, socket.local_addr().unwrap(), &socket, "")).await;
    service.connect().await.hello().await;
}

#[tokio::test]
async fn bad_variables_fail_the_start_before_anything_is_acquired() {
    for prelude in ["LISTEN_FDS=many", "LISTEN_FDS=900", "LISTEN_PID=me"] {
        let (listener, address) = listener();
        let exit = Process::start(command(AXUM, address, listener, prelude)).exit().await;
        exit.code(3).reported(&["LISTEN_FDS and LISTEN_PID"]).never_said("acquire");
    }
}

#[tokio::test]
async fn a_child_that_a_step_starts_would_not_get_the_socket() {
    let (listener, address) = listener();
    let mut command = command(AXUM, address, listener, "");
    command.arg("db.acquire=hang");
    let process = Process::start(command);
    process.wait_for("db.acquire begins").await;
    let info = fs::read_to_string(format!("/proc/{}/fdinfo/3", process.id())).unwrap();
    let flags = info.lines().find_map(|line| line.strip_prefix("flags:")).unwrap();
    assert_ne!(i32::from_str_radix(flags.trim(), 8).unwrap() & nix::libc::O_CLOEXEC, 0);
}
