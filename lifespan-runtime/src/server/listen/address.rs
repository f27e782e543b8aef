//! Where a server listens.

use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
#[cfg(unix)]
use std::path::{Path, PathBuf};
use std::{fmt, io};

use socket2::SockRef;
use tokio::net::{TcpListener, lookup_host};

use super::accept::accept;
use super::inherited::{self, Adoption};
#[cfg(unix)]
use super::socket_file::SocketFile;
use super::{Peer, Socket, tcp};
use crate::report::BoxError;
use crate::server::{Listening, ServerContext};

/// Where a server listens: `"host:port"`, a socket address, a `(host, port)` pair, or a TCP or Unix
/// listener that is already bound. Servers take anything that converts into it.
///
/// A name such as `localhost`, or a list of socket addresses, is bound at each of its addresses that
/// this machine has. With port 0 they all get the same port. One that is in use is an error.
///
/// A `Path`, or `"unix:PATH"`, is a Unix socket whose file the server makes, and removes when it
/// stops listening. A socket that a crash has left there is replaced; any other file is an error.
///
/// Prefer an address to a listener. On Linux, a server that has bound its own port turns new clients
/// away before it takes the last ones, so that none is reset. A listener that it was given may be
/// shared with a supervisor or a successor, and is only emptied and dropped.
///
/// With the feature `systemd`, a socket that was inherited through `LISTEN_FDS` and has this address
/// is used instead of binding. Clients that wait on it at the stop are left to the next process.
///
/// ```
/// use lifespan::Address;
///
/// let by_name = Address::from("localhost:3000");
/// let by_parts = Address::from(([127, 0, 0, 1], 3000));
/// let both = Address::from(["127.0.0.1:3000".parse().unwrap(), "[::1]:3000".parse().unwrap()]);
/// let bound = Address::from(std::net::TcpListener::bind("127.0.0.1:0")?);
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct Address(AddressKind);

#[derive(Debug)]
enum AddressKind {
    Name(String),
    List(Vec<SocketAddr>),
    #[cfg(unix)]
    Path(PathBuf),
    Given(io::Result<OsListener>),
}

/// An [`Address`] that has been bound; the [module](crate::server) has an example.
#[derive(Debug)]
pub struct ListenSocket(Vec<Bound>);

/// One of a server's sockets. It has at least one.
#[derive(Debug)]
pub(super) struct Bound {
    pub(super) listener: OsListener,
    pub(super) adoption: Option<Adoption>,
}

/// Not registered with any runtime.
#[derive(Debug)]
pub(super) enum OsListener {
    Tcp {
        listener: std::net::TcpListener,
        /// We bound it, so no other process accepts on it.
        exclusive: bool,
    },
    #[cfg(unix)]
    Unix(Option<SocketFile>, std::os::unix::net::UnixListener),
}

impl Address {
    /// Binds it, for a server of your own.
    ///
    /// # Errors
    ///
    /// If the address is malformed or cannot be bound. The error names it.
    pub async fn bind(self) -> Result<ListenSocket, BoxError> {
        let sockets = match self.0 {
            AddressKind::Name(name) => {
                bind_name(&name).await.map_err(|error| BindError { name, error })?
            }
            AddressKind::List(list) => {
                bind_list(&list).map_err(|error| BindError { name: joined(&list), error })?
            }
            #[cfg(unix)]
            AddressKind::Path(path) => {
                let failed = |error| BindError { name: path.display().to_string(), error };
                vec![bind_path(&path).await.map_err(failed)?]
            }
            AddressKind::Given(listener) => {
                let listener = listener?;
                vec![Bound { adoption: inherited::adopt_given(&listener), listener }]
            }
        };
        for socket in &sockets {
            socket.listener.socket().set_nonblocking(true)?;
        }
        Ok(ListenSocket(sockets))
    }
}

async fn bind_name(name: &str) -> io::Result<Vec<Bound>> {
    check_form(name)?;
    let (adopted, others) = adopt_each(lookup_host(name).await?)?;
    // A supervisor that holds any socket of a name has chosen which of its addresses are served.
    if adopted.is_empty() { bind_each(&others) } else { Ok(adopted) }
}

fn bind_list(list: &[SocketAddr]) -> io::Result<Vec<Bound>> {
    let (mut sockets, others) = adopt_each(list.iter().copied())?;
    match bind_each(&others) {
        Err(error) if !sockets.is_empty() && tcp::is_absent(&error) => {}
        bound => sockets.extend(bound?),
    }
    Ok(sockets)
}

/// Gives the inherited sockets of these addresses, and the addresses that none of them serves.
fn adopt_each(
    addresses: impl Iterator<Item = SocketAddr>,
) -> io::Result<(Vec<Bound>, Vec<SocketAddr>)> {
    let (mut adopted, mut others, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    // A hosts file may give one address twice.
    for address in addresses.filter(|&address| seen.insert(address)) {
        match inherited::adopt_tcp(address) {
            Some(adoption) => adopted.push(Bound::inherited(adoption)?),
            None => others.push(address),
        }
    }
    let adoptions = Vec::from_iter(adopted.iter().filter_map(|it| it.adoption.as_ref()));
    others.retain(|&other| !adoptions.iter().any(|it| it.stands_in_for(other)));
    Ok((adopted, others))
}

fn bind_each(addresses: &[SocketAddr]) -> io::Result<Vec<Bound>> {
    let ours = |listener| Bound {
        listener: OsListener::Tcp { listener, exclusive: true },
        adoption: None,
    };
    Ok(tcp::bind_all(addresses)?.into_iter().map(ours).collect())
}

#[cfg(unix)]
async fn bind_path(path: &Path) -> io::Result<Bound> {
    if let Some(adoption) = inherited::adopt_path(path) {
        return Bound::inherited(adoption);
    }
    let (file, listener) = SocketFile::bind(path).await?;
    Ok(Bound { listener: OsListener::Unix(Some(file), listener), adoption: None })
}

fn joined(addresses: impl IntoIterator<Item: ToString>) -> String {
    Vec::from_iter(addresses.into_iter().map(|address| address.to_string())).join(" and ")
}

impl Bound {
    fn inherited(adoption: Adoption) -> io::Result<Self> {
        Ok(Self { listener: adoption.listener()?, adoption: Some(adoption) })
    }
}

impl ListenSocket {
    /// The TCP address, the first if there are several, or `None` for a Unix socket.
    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.0[0].listener.socket().local_addr().ok()?.as_socket()
    }

    /// Calls `connected` with each connection, which it should pass to [`ServerContext::spawn`].
    ///
    /// A shortage of file descriptors is waited out. At [`ServerContext::closing`], the clients that
    /// already wait are still handed over, since closing the socket would reset them.
    pub fn serve(
        self,
        context: ServerContext,
        connected: impl FnMut(Box<dyn Socket>, Peer) + Send + 'static,
    ) -> Listening {
        let addresses = joined(self.0.iter().map(|socket| &socket.listener));
        Listening::new(addresses, accept(self.0, context, connected))
    }
}

/// The resolver would take `:3000` or a URL for an unknown host. Which network interface a bare port
/// means is not for us to guess.
fn check_form(name: &str) -> io::Result<()> {
    let is_host = |host: &str| !host.is_empty() && !host.contains('/');
    match name.rsplit_once(':') {
        Some((host, port)) if is_host(host) && port.parse::<u16>().is_ok() => Ok(()),
        _ => Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            "write host:port, such as 127.0.0.1:3000 for this machine or 0.0.0.0:3000 for any",
        )),
    }
}

impl OsListener {
    pub(super) fn given(listener: std::net::TcpListener) -> Self {
        Self::Tcp { listener, exclusive: false }
    }

    pub(super) fn socket(&self) -> SockRef<'_> {
        match self {
            Self::Tcp { listener, .. } => listener.into(),
            #[cfg(unix)]
            Self::Unix(_, listener) => listener.into(),
        }
    }
}

impl fmt::Display for OsListener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = match self {
            Self::Tcp { listener, .. } => listener.local_addr().map(|address| address.to_string()),
            #[cfg(unix)]
            Self::Unix(_, listener) => {
                listener.local_addr().map(|address| match address.as_pathname() {
                    Some(path) => format!("unix:{}", path.display()),
                    None => format!("{address:?}"),
                })
            }
        };
        f.write_str(address.as_deref().unwrap_or("an unknown address"))
    }
}

#[derive(Debug)]
struct BindError {
    name: String,
    error: io::Error,
}

impl fmt::Display for BindError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot listen on {:?}", self.name)?;
        inherited::unadopted().map_or(Ok(()), |others| write!(f, " (inherited: {others})"))
    }
}

impl std::error::Error for BindError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.error)
    }
}

impl<const N: usize> From<[SocketAddr; N]> for Address {
    fn from(list: [SocketAddr; N]) -> Self {
        Self(AddressKind::List(list.into()))
    }
}

macro_rules! from {
    ($($type:ty),+ => |$value:pat_param| $source:expr) => {$(
        impl From<$type> for Address {
            fn from($value: $type) -> Self {
                Self($source)
            }
        }
    )+};
}

from!(&str, &String, String => |name| match name.trim().strip_prefix("unix:") {
    // `unix:80` is a host and a port.
    #[cfg(unix)]
    Some(path) if path.parse::<u16>().is_err() => AddressKind::Path(path.into()),
    _ => AddressKind::Name(name.trim().to_owned()),
});
from!((&str, u16), (String, u16) => |(host, port)| match host.trim().parse::<IpAddr>() {
    Ok(ip) => AddressKind::Name(SocketAddr::new(ip, port).to_string()),
    Err(_) => AddressKind::Name(format!("{}:{port}", host.trim())),
});
from!(SocketAddr => |address| AddressKind::Name(address.to_string()));
from!(&[SocketAddr] => |list| AddressKind::List(list.to_vec()));
from!(Vec<SocketAddr> => |list| AddressKind::List(list));
from!((IpAddr, u16), (Ipv4Addr, u16), (Ipv6Addr, u16), ([u8; 4], u16) => |parts| {
    AddressKind::Name(SocketAddr::from(parts).to_string())
});
from!(std::net::TcpListener => |listener| AddressKind::Given(Ok(OsListener::given(listener))));
from!(TcpListener => |listener| AddressKind::Given(listener.into_std().map(OsListener::given)));
#[cfg(unix)]
from!(std::os::unix::net::UnixListener => |listener| AddressKind::Given(Ok(OsListener::Unix(None, listener))));
#[cfg(unix)]
from!(tokio::net::UnixListener => |listener| {
    AddressKind::Given(listener.into_std().map(|listener| OsListener::Unix(None, listener)))
});
#[cfg(unix)]
from!(&Path, &PathBuf, PathBuf => |path| AddressKind::Path(PathBuf::from(&path)));
