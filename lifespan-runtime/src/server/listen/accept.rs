//! Accepts connections until the stop, and then those that already wait.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::SockRef;
use tokio::net::{TcpListener, TcpStream};
#[cfg(unix)]
use tokio::net::{UnixListener, UnixStream};
use tokio::time::{Instant, sleep, timeout};

use super::address::{Bound, OsListener};
use super::cap::{ConnectionCap, Seat};
use super::inherited::Adoption;
use super::seated::Seated;
use super::settings::Keepalive;
#[cfg(unix)]
use super::socket_file::SocketFile;
use super::{Peer, Socket};
use crate::base::output::log_error;
use crate::report::BoxError;
use crate::server::ServerContext;

/// The wait after an error such as EMFILE. Without it, the accept loop would spin on that error.
const PAUSE: Duration = Duration::from_millis(50);
const LOG_EVERY: Duration = Duration::from_secs(5);

/// The wait at the close for TCP handshakes that have begun: several round trips in a data centre.
const HANDSHAKE: Duration = Duration::from_millis(5);

/// Emptying the backlog ends here, even if clients connect as fast as they are taken.
const LONGEST_BACKLOG: usize = 65_536;

type Accepted = (Box<dyn Socket>, Peer);

pub(super) async fn accept(
    sockets: Vec<Bound>,
    context: ServerContext,
    mut connected: impl FnMut(Box<dyn Socket>, Peer),
) -> Result<(), BoxError> {
    let mut serve = |(socket, peer): Accepted, seat| {
        connected(Box::new(Seated { socket, seat }), peer);
    };
    let (mut cap, mut closing) = (ConnectionCap::new(&context), context.closing());
    let settings = context.0.accept;
    let mut listeners = Vec::new();
    for Bound { listener, adoption } in sockets {
        if let Some(backlog) = settings.backlog {
            listener.socket().listen(backlog.try_into().unwrap_or(i32::MAX))?;
        }
        listeners.push((AsyncListener::new(listener)?, adoption));
    }
    let mut logged: Option<Instant> = None;
    let unseated = loop {
        let accepted = tokio::select! {
            biased;
            () = &mut closing => break None,
            accepted = poll_fn(|cx| poll_any(&mut listeners, settings.keepalive, cx)) => accepted,
        };
        match accepted {
            // The seat comes second, so that nobody is asked to leave unless a client waits.
            Ok(accepted) => tokio::select! {
                biased;
                seat = cap.seat() => serve(accepted, seat),
                () = &mut closing => break Some(accepted),
            },
            Err(error) if is_the_peers_doing(&error) => {}
            Err(error) if error.kind() == ErrorKind::InvalidInput => {
                return Err(format!("the socket is not listening: {error}").into());
            }
            Err(error) => {
                if logged.is_none_or(|logged| logged.elapsed() >= LOG_EVERY) {
                    log_error("cannot accept connections; trying again", error);
                    logged = Some(Instant::now());
                }
                let _ = timeout(PAUSE, &mut closing).await;
            }
        }
    };
    cap.withdraw_spare_seats();
    // The supervisor keeps an inherited socket open, so its backlog waits for the next process.
    let ours = listeners.into_iter().filter(|(_, adoption)| adoption.is_none());
    let ours = refuse_new_clients(ours.map(|(listener, _)| listener).collect()).await?;
    if let Some(accepted) = unseated {
        serve(accepted, cap.seat_above_the_cap());
    }
    for listener in ours {
        empty_backlog(listener, &mut cap, &context, &mut serve).await;
    }
    Ok(())
}

/// Accepts from whichever listener has a client. That one then goes last, so that it starves none.
fn poll_any(
    listeners: &mut [(AsyncListener, Option<Adoption>)],
    keepalive: Option<Keepalive>,
    cx: &mut Context<'_>,
) -> Poll<io::Result<Accepted>> {
    for (index, (listener, adoption)) in listeners.iter().enumerate() {
        if let Poll::Ready(accepted) = listener.poll_accept(keepalive, cx) {
            let accepted = accepted.map(|(socket, peer)| match adoption {
                Some(adoption) => (socket, adoption.as_expected(peer)),
                None => (socket, peer),
            });
            listeners.rotate_left(index + 1);
            return Poll::Ready(accepted);
        }
    }
    Poll::Pending
}

/// Gives plain sockets, since tokio may not have been told of the waiting clients yet.
async fn refuse_new_clients(mut listeners: Vec<AsyncListener>) -> io::Result<Vec<socket2::Socket>> {
    let mut any_refuses = false;
    for listener in &mut listeners {
        any_refuses |= listener.refuse_new_clients();
    }
    if any_refuses {
        sleep(HANDSHAKE).await;
    }
    listeners.into_iter().map(AsyncListener::into_socket).collect()
}

/// Closing a listener resets what is in its backlog, and those clients may have sent a request.
///
/// So this accepts them first. It needs no time limit: the stop aborts it along with the requests.
async fn empty_backlog(
    listener: socket2::Socket,
    cap: &mut ConnectionCap,
    context: &ServerContext,
    mut serve: impl FnMut(Accepted, Seat),
) {
    for _ in 0..LONGEST_BACKLOG {
        let keepalive = context.0.accept.keepalive;
        match listener.accept().and_then(|(socket, peer)| adopt(socket, &peer, keepalive)) {
            Ok(accepted) => serve(accepted, seat_or_report(cap, context).await),
            Err(error) if is_the_peers_doing(&error) => {}
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::InvalidInput) =>
            {
                break;
            }
            // File descriptors come free as the other connections close.
            Err(error) => {
                let mut blocked = BlockedBacklog { context, error: Some(error) };
                let (waiting, ()) = tokio::join!(has_backlog(&listener), sleep(PAUSE));
                blocked.error = None;
                if !waiting {
                    break;
                }
            }
        }
    }
}

/// Waits for a seat, and reports the waiting clients if the stop gives up first.
pub(super) async fn seat_or_report(cap: &mut ConnectionCap, context: &ServerContext) -> Seat {
    let error = Some(io::Error::other("too many connections"));
    let mut blocked = BlockedBacklog { context, error };
    let seat = cap.seat().await;
    blocked.error = None;
    seat
}

/// Reports the backlog if the stop gives up while this error keeps it from being accepted.
struct BlockedBacklog<'a> {
    context: &'a ServerContext,
    error: Option<io::Error>,
}

impl Drop for BlockedBacklog<'_> {
    fn drop(&mut self) {
        if let Some(error) = &self.error {
            self.context.connections_dropped(format_args!("cannot accept them: {error}"));
        }
    }
}

/// Without a free descriptor, `accept` fails whether or not a client waits.
#[cfg(unix)]
#[allow(deprecated, reason = "its successor is unsafe, and a `BorrowedFd` cannot be closed")]
async fn has_backlog(listener: &socket2::Socket) -> bool {
    use std::os::fd::AsFd;

    use tokio::io::Interest;
    use tokio::io::unix::AsyncFd;

    let Ok(listener) = AsyncFd::with_interest(listener.as_fd(), Interest::READABLE) else {
        return true;
    };
    timeout(PAUSE, listener.readable()).await.is_ok()
}

#[cfg(not(unix))]
async fn has_backlog(_: &socket2::Socket) -> bool {
    true
}

fn is_the_peers_doing(error: &io::Error) -> bool {
    use ErrorKind::{ConnectionAborted, ConnectionRefused, ConnectionReset, Interrupted};
    matches!(error.kind(), ConnectionAborted | ConnectionRefused | ConnectionReset | Interrupted)
}

fn adopt(
    socket: socket2::Socket,
    peer: &socket2::SockAddr,
    keepalive: Option<Keepalive>,
) -> io::Result<Accepted> {
    socket.set_nonblocking(true)?;
    match peer.as_socket() {
        Some(peer) => Ok(tcp(TcpStream::from_std(socket.into())?, peer, keepalive)),
        #[cfg(unix)]
        None => Ok(unix(UnixStream::from_std(socket.into())?)),
        #[cfg(not(unix))]
        None => Err(ErrorKind::Unsupported.into()),
    }
}

fn tcp(stream: TcpStream, peer: SocketAddr, keepalive: Option<Keepalive>) -> Accepted {
    // hyper already writes whole messages, so Nagle's algorithm would only delay them.
    let _ = stream.set_nodelay(true);
    // The default leaves alone what a socket has inherited from a listener of the user's.
    let socket = SockRef::from(&stream);
    if keepalive.is_some() || !socket.keepalive().unwrap_or(false) {
        let _ = keepalive.unwrap_or(Keepalive::DEFAULT).set_on(&socket);
    }
    let peer = Peer::tcp(&stream, peer);
    (Box::new(stream), peer)
}

#[cfg(unix)]
fn unix(stream: UnixStream) -> Accepted {
    let peer = Peer::unix(&stream);
    (Box::new(stream), peer)
}

enum AsyncListener {
    Tcp {
        listener: TcpListener,
        exclusive: bool,
    },
    #[cfg(unix)]
    Unix(Option<SocketFile>, UnixListener),
}

impl AsyncListener {
    fn new(listener: OsListener) -> io::Result<Self> {
        match listener {
            OsListener::Tcp { listener, exclusive } => {
                Ok(Self::Tcp { listener: TcpListener::from_std(listener)?, exclusive })
            }
            #[cfg(unix)]
            OsListener::Unix(file, listener) => {
                Ok(Self::Unix(file, UnixListener::from_std(listener)?))
            }
        }
    }

    fn poll_accept(
        &self,
        keepalive: Option<Keepalive>,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<Accepted>> {
        match self {
            Self::Tcp { listener, .. } => {
                listener.poll_accept(cx).map_ok(|(stream, peer)| tcp(stream, peer, keepalive))
            }
            #[cfg(unix)]
            Self::Unix(_, listener) => listener.poll_accept(cx).map_ok(|(stream, _)| unix(stream)),
        }
    }

    fn into_socket(self) -> io::Result<socket2::Socket> {
        match self {
            Self::Tcp { listener, .. } => listener.into_std().map(Into::into),
            #[cfg(unix)]
            Self::Unix(_, listener) => listener.into_std().map(Into::into),
        }
    }

    /// Returns whether from now on only handshakes that have begun can add to the backlog.
    fn refuse_new_clients(&mut self) -> bool {
        match self {
            Self::Tcp { listener, exclusive } => {
                *exclusive && hide(&SockRef::from(&*listener)).is_ok()
            }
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
