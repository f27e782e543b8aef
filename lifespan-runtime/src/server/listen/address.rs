//! Where a server listens.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
#[cfg(unix)]
use std::path::{Path, PathBuf};
use std::{fmt, io};

use socket2::SockRef;
use tokio::net::TcpListener;

use super::accept::accept;
use super::inherited::{self, Adoption};
#[cfg(unix)]
use super::socket_file::SocketFile;
use super::{Peer, Socket};
use crate::report::BoxError;
use crate::server::{Listening, ServerContext};

/// tokio's own is 128, which a burst of connections overflows. The system may lower it.
const BACKLOG: i32 = 4096;

/// Where a server listens: `"host:port"`, a socket address, a `(host, port)` pair, or a TCP or Unix
/// listener that is already bound. Servers take anything that converts into it.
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
/// let bound = Address::from(std::net::TcpListener::bind("127.0.0.1:0")?);
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct Address(AddressKind);

#[derive(Debug)]
pub(super) enum AddressKind {
    Name(String),
    #[cfg(unix)]
    Path(PathBuf),
    Given(io::Result<OsListener>),
}

/// An [`Address`] that has been bound; the [module](crate::server) has an example.
#[derive(Debug)]
pub struct ListenSocket(OsListener, Option<Adoption>);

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
        let adoption = inherited::adopt(&self.0).await;
        let listener = match adoption.as_ref().map_or(self.0, Adoption::address) {
            AddressKind::Given(listener) => listener?,
            #[cfg(unix)]
            AddressKind::Path(path) => {
                let failed = |error| BindError { name: path.display().to_string(), error };
                let (file, listener) = SocketFile::bind(&path).await.map_err(failed)?;
                OsListener::Unix(Some(file), listener)
            }
            AddressKind::Name(name) => {
                let bound = async {
                    check_form(&name)?;
                    let listener = TcpListener::bind(&name).await?.into_std()?;
                    SockRef::from(&listener).listen(BACKLOG)?;
                    io::Result::Ok(OsListener::Tcp { listener, exclusive: true })
                };
                bound.await.map_err(|error| BindError { name: name.clone(), error })?
            }
        };
        listener.socket().set_nonblocking(true)?;
        Ok(ListenSocket(listener, adoption))
    }
}

impl ListenSocket {
    /// The TCP address, or `None` for a Unix socket.
    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.0.socket().local_addr().ok()?.as_socket()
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
        Listening::new(self.0.to_string(), accept(self.0, self.1, context, connected))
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
