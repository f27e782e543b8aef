//! Accepts connections until the stop, and then those that already wait.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use socket2::SockRef;
use tokio::net::{TcpListener, TcpStream};
#[cfg(unix)]
use tokio::net::{UnixListener, UnixStream};
use tokio::time::{Instant, sleep};

use super::Peer;
use super::drive::MOMENT;
use super::socket::Socket;
use crate::BoxError;
use crate::journal::log_error;
use crate::server::Gate;
use crate::server::address::Listener;
#[cfg(unix)]
use crate::server::socket_file::SocketFile;

/// After an error such as EMFILE, which would otherwise come back at once.
const PAUSE: Duration = Duration::from_millis(50);
const LOG_EVERY: Duration = Duration::from_secs(5);

/// For handshakes that have begun: several round trips within a data centre.
const HANDSHAKE: Duration = Duration::from_millis(5);

/// Emptying the backlog ends here, even if clients connect as fast as they are taken.
const LONGEST_BACKLOG: usize = 65_536;

type Accepted = (Box<dyn Socket>, Peer);

pub(crate) async fn accept(
    listener: Listener,
    gate: Gate,
    mut serve: impl FnMut(Accepted),
) -> Result<(), BoxError> {
    let closing = gate.closing.child_token();
    let listener = Registered::new(listener)?;
    let mut logged: Option<Instant> = None;
    while let Some(accepted) = closing.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok(accepted) => serve(accepted),
            Err(error) if is_the_peers_doing(&error) => {}
            Err(error) if error.kind() == ErrorKind::InvalidInput => {
                return Err(format!("the socket is not listening: {error}").into());
            }
            Err(error) => {
                if logged.is_none_or(|logged| logged.elapsed() >= LOG_EVERY) {
                    log_error("cannot accept connections; trying again", error);
                    logged = Some(Instant::now());
                }
                closing.run_until_cancelled(sleep(PAUSE)).await;
            }
        }
    }
    close(listener, serve).await;
    Ok(())
}

/// Closing a listener resets what is in its backlog, and those clients may have sent a request.
async fn close(mut listener: Registered, mut serve: impl FnMut(Accepted)) {
    if listener.refuse_new_clients() {
        sleep(HANDSHAKE).await;
    }
    let give_up = Instant::now() + 2 * MOMENT;
    for _ in 0..LONGEST_BACKLOG {
        // Ask the kernel rather than tokio, which may not have heard of them yet.
        let accepted = listener.socket().accept();
        match accepted.and_then(|(socket, peer)| adopt(socket, &peer)) {
            Ok(accepted) => serve(accepted),
            Err(error) if is_the_peers_doing(&error) => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            // File descriptors come free as the other connections close.
            Err(_) if Instant::now() < give_up => sleep(PAUSE).await,
            Err(_) => break,
        }
    }
}

fn is_the_peers_doing(error: &io::Error) -> bool {
    use ErrorKind::{ConnectionAborted, ConnectionRefused, ConnectionReset, Interrupted};
    matches!(error.kind(), ConnectionAborted | ConnectionRefused | ConnectionReset | Interrupted)
}

fn adopt(socket: socket2::Socket, peer: &socket2::SockAddr) -> io::Result<Accepted> {
    socket.set_nonblocking(true)?;
    match peer.as_socket() {
        Some(peer) => Ok(tcp(TcpStream::from_std(socket.into())?, peer)),
        #[cfg(unix)]
        None => Ok(unix(UnixStream::from_std(socket.into())?)),
        #[cfg(not(unix))]
        None => Err(ErrorKind::Unsupported.into()),
    }
}

fn tcp(stream: TcpStream, peer: SocketAddr) -> Accepted {
    // hyper already writes whole messages, so Nagle's algorithm would only delay them.
    let _ = stream.set_nodelay(true);
    let peer = Peer::tcp(&stream, peer);
    (Box::new(stream), peer)
}

#[cfg(unix)]
fn unix(stream: UnixStream) -> Accepted {
    let peer = Peer::unix(&stream);
    (Box::new(stream), peer)
}

enum Registered {
    Tcp {
        listener: TcpListener,
        exclusive: bool,
    },
    #[cfg(unix)]
    Unix(Option<SocketFile>, UnixListener),
}

impl Registered {
    fn new(listener: Listener) -> io::Result<Self> {
        match listener {
            Listener::Tcp { listener, exclusive } => {
                Ok(Self::Tcp { listener: TcpListener::from_std(listener)?, exclusive })
            }
            #[cfg(unix)]
            Listener::Unix(file, listener) => {
                Ok(Self::Unix(file, UnixListener::from_std(listener)?))
            }
        }
    }

    async fn accept(&self) -> io::Result<Accepted> {
        match self {
            Self::Tcp { listener, .. } => {
                listener.accept().await.map(|(stream, peer)| tcp(stream, peer))
            }
            #[cfg(unix)]
            Self::Unix(_, listener) => Ok(unix(listener.accept().await?.0)),
        }
    }

    fn socket(&self) -> SockRef<'_> {
        match self {
            Self::Tcp { listener, .. } => listener.into(),
            #[cfg(unix)]
            Self::Unix(_, listener) => listener.into(),
        }
    }

    /// Returns whether from now on only handshakes that have begun can add to the backlog.
    fn refuse_new_clients(&mut self) -> bool {
        match self {
            Self::Tcp { exclusive, .. } => *exclusive && hide(&self.socket()).is_ok(),
            // Dropping it removes the socket's path.
            #[cfg(unix)]
            Self::Unix(file, _) => file.take().is_some(),
        }
    }
}

/// A listener that is tied to a network interface which does not exist matches no new SYN, so the
/// kernel refuses those at once. Its backlog and its half-open connections are not affected.
#[cfg(target_os = "linux")]
fn hide(listener: &socket2::Socket) -> io::Result<()> {
    // On Linux this one option serves IPv6 too.
    listener.bind_device_by_index_v4(std::num::NonZero::new(i32::MAX.cast_unsigned()))
}

#[cfg(not(target_os = "linux"))]
fn hide(_: &socket2::Socket) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}
