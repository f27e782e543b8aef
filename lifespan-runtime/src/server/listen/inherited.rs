//! Listening sockets that a supervisor has passed to this process with `LISTEN_FDS`.
//!
//! The supervisor keeps them open across restarts, so clients wait in the backlog while no process
//! accepts. There are none without the feature `systemd`.

use std::io;
use std::net::SocketAddr;
#[cfg(unix)]
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use socket2::{SockAddr, Socket};

use super::Peer;
use super::address::OsListener;
use crate::base::output::alert;
use crate::report::{Event, Phase};

static INHERITED: LazyLock<io::Result<Vec<Inherited>>> = LazyLock::new(from_environment);

#[derive(Debug)]
struct Inherited {
    socket: Socket,
    address: SockAddr,
    adopted: AtomicBool,
}

/// One server's use of an inherited socket. Once this is dropped, another may adopt the socket.
#[derive(Debug)]
pub(super) struct Adoption {
    inherited: &'static Inherited,
    /// The server asked for IPv4, and got an IPv6 socket that takes both.
    expects_ipv4: bool,
}

impl Adoption {
    /// An IPv6 socket shows `127.0.0.1` as `::ffff:127.0.0.1`, which a list of allowed IPv4
    /// addresses would not match.
    pub(super) fn as_expected(&self, peer: Peer) -> Peer {
        if self.expects_ipv4 { peer.with_plain_ipv4() } else { peer }
    }

    /// Whether this socket also serves `wanted`, which is not its own address.
    pub(super) fn stands_in_for(&self, wanted: SocketAddr) -> bool {
        self.inherited.is_other_wildcard(wanted)
    }

    pub(super) fn listener(&self) -> io::Result<OsListener> {
        let socket = self.inherited.socket.try_clone()?;
        #[cfg(unix)]
        if self.inherited.address.is_unix() {
            // No `SocketFile`: the path is the supervisor's, and must outlast this process.
            return Ok(OsListener::Unix(None, socket.into()));
        }
        Ok(OsListener::given(socket.into()))
    }
}

impl Drop for Adoption {
    fn drop(&mut self) {
        self.inherited.adopted.store(false, Ordering::SeqCst);
    }
}

/// Adopts the inherited socket that has this address, if there is one and no server has it.
pub(super) fn adopt_tcp(wanted: SocketAddr) -> Option<Adoption> {
    claim(|it| it.address.as_socket() == Some(wanted)).or_else(|| {
        let mut adoption = claim(|it| it.is_other_wildcard(wanted))?;
        adoption.expects_ipv4 = wanted.is_ipv4();
        Some(adoption)
    })
}

#[cfg(unix)]
pub(super) fn adopt_path(path: &Path) -> Option<Adoption> {
    claim(|it| it.address.as_pathname().is_some_and(|its| is_same_file(its, path)))
}

/// For a descriptor that the user has taken themselves.
pub(super) fn adopt_given(listener: &OsListener) -> Option<Adoption> {
    let address = listener.socket().local_addr().ok()?;
    claim(|it| it.address == address)
}

fn claim(matches: impl Fn(&Inherited) -> bool) -> Option<Adoption> {
    let free = |it: &&Inherited| matches(it) && !it.adopted.swap(true, Ordering::SeqCst);
    all().iter().find(free).map(|inherited| Adoption { inherited, expects_ipv4: false })
}

impl Inherited {
    /// `0.0.0.0` and `[::]` both mean every interface, and systemd binds a bare port to `[::]`.
    fn is_other_wildcard(&self, wanted: SocketAddr) -> bool {
        let is_wildcard = |it: SocketAddr| it.ip().is_unspecified() && it.port() == wanted.port();
        let shuts_out_ipv4 = self.address.is_ipv6() && self.socket.only_v6().unwrap_or(true);
        is_wildcard(wanted) && self.address.as_socket().is_some_and(is_wildcard) && !shuts_out_ipv4
    }
}

/// A path may be relative, or lead through a link such as `/var/run`.
#[cfg(unix)]
fn is_same_file(one: &Path, other: &Path) -> bool {
    one == other
        || one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|it| it == one))
}

fn all() -> &'static [Inherited] {
    INHERITED.as_deref().unwrap_or_default()
}

/// The addresses of the inherited sockets that no server has now, if there are any.
pub(super) fn unadopted() -> Option<String> {
    let free = all().iter().filter(|it| !it.adopted.load(Ordering::SeqCst));
    let name = |it: &Inherited| {
        #[cfg(unix)]
        if let Some(path) = it.address.as_pathname() {
            return format!("unix:{}", path.display());
        }
        it.address.as_socket().map_or("a socket without a path".to_owned(), |it| it.to_string())
    };
    Some(free.map(name).collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty())
}

/// Clients of a socket that no server has adopted would wait for ever, and nothing would say why.
pub(crate) fn warn_of_unadopted(event: Event<'_>) {
    if matches!(event, Event::Phase { phase: Phase::Ready, .. })
        && let Some(addresses) = unadopted()
    {
        let message = "no server has the address of an inherited socket";
        alert!(warn, { addresses }, message, format_args!("{message}: {addresses}"));
    }
}

/// Marks the descriptors close-on-exec. Call it before any step runs, since one may start a child.
pub(crate) fn receive() -> Result<(), String> {
    let describe = |error| format!("cannot take the sockets of LISTEN_FDS and LISTEN_PID: {error}");
    INHERITED.as_ref().map(drop).map_err(describe)
}

/// Leaves the variables set, since changing the environment is unsound once there are threads. A
/// child ignores them, as `LISTEN_PID` is not its own. Takes copies of the descriptors, so that
/// other code in the process may still own them.
#[cfg(all(unix, feature = "systemd"))]
fn from_environment() -> io::Result<Vec<Inherited>> {
    let is_empty = |name| std::env::var_os(name).is_none_or(|text| text.is_empty());
    if is_empty("LISTEN_FDS") || is_empty("LISTEN_PID") {
        return Ok(Vec::new());
    }
    let mut all = Vec::new();
    for descriptor in sd_notify::listen_fds()? {
        let copy = filedescriptor::OwnedHandle::dup(&descriptor).map_err(io::Error::other)?;
        let socket = socket2::SockRef::from(&copy);
        // A supervisor may also pass files, datagram sockets and single connections.
        let is_stream = socket.r#type().is_ok_and(|kind| kind == socket2::Type::STREAM);
        if is_stream && socket.peer_addr().is_err() {
            let (socket, address) = (socket.try_clone()?, socket.local_addr()?);
            all.push(Inherited { socket, address, adopted: AtomicBool::new(false) });
        }
    }
    Ok(all)
}

#[cfg(not(all(unix, feature = "systemd")))]
fn from_environment() -> io::Result<Vec<Inherited>> {
    Ok(Vec::new())
}
