//! The forms that systemd's sockets take. The tests of `servers` have the rest of `LISTEN_FDS`.

use std::env;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net;

use axum::Router;
use axum::extract::ConnectInfo;
use lifespan::axum::Server;
use lifespan::{Error, lifespan};
use lifespan_tests::client::get;
use lifespan_tests::process::{Process, activated};
use lifespan_tests::soon;
use tokio::net::UnixDatagram;

use crate::program::program;

#[lifespan]
struct App {}

#[tokio::test]
async fn an_abstract_socket_is_notified() {
    #[lifespan::main]
    async fn main() -> Result<(), Error> {
        App::builder().serve(()).await
    }
    let mut command = program(main);
    let name = format!("lifespan-test-{}", std::process::id());
    let socket = net::UnixDatagram::bind_addr(&net::SocketAddr::from_abstract_name(&name).unwrap());
    let socket = socket.unwrap();
    socket.set_nonblocking(true).unwrap();
    let socket = UnixDatagram::from_std(socket).unwrap();
    command.env("NOTIFY_SOCKET", format!("@{name}"));
    let _process = Process::start(command);

    let mut message = Vec::with_capacity(256);
    while message != b"READY=1\n" {
        message.clear();
        soon("a notification", socket.recv_buf(&mut message)).await.unwrap();
    }
}

/// systemd binds a bare port to `[::]`, where IPv4 clients have addresses such as `::ffff:127.0.0.1`.
#[tokio::test]
async fn a_server_for_ipv4_sees_ipv4_addresses_on_a_socket_for_both() {
    #[lifespan::main]
    async fn main() -> Result<(), Error> {
        let peer = async |ConnectInfo(peer): ConnectInfo<SocketAddr>| peer.ip().to_string();
        let server = Server::with(env::var("ADDRESS").unwrap(), move |_| {
            Router::new().fallback(peer).into_make_service_with_connect_info::<SocketAddr>()
        });
        App::builder().serve(server).await
    }
    let program = program(main);
    let listener = TcpListener::bind("[::]:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let mut command = activated(program.get_program(), listener, "");
    command.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.args(program.get_args()).env("ADDRESS", format!("0.0.0.0:{port}"));
    let _process = Process::start(command);

    assert_eq!(get((Ipv4Addr::LOCALHOST, port).into(), "/").await.unwrap().body, "127.0.0.1");
}
