//! What is known about the other end of a connection.

use std::any::Any;
use std::net::SocketAddr;
use std::sync::Arc;

#[cfg(unix)]
use tokio::net::unix::UCred;
#[cfg(feature = "tls")]
use tokio_rustls::rustls::pki_types::CertificateDer;

/// The other end of a connection: its address, its process on a Unix socket, and its certificates
/// under TLS.
///
/// In axum it is a `ConnectInfo`, and what a `ConnectInfo` of your own is made from: implement
/// `Connected<Peer>`. In tonic it is among the extensions of every request, and in actix-web
/// it is `request.conn_data::<Peer>()`.
///
/// ```
/// # #[cfg(feature = "axum")] {
/// use axum::{Router, extract::ConnectInfo, routing::get};
/// use lifespan::{Peer, axum::Server};
/// # #[lifespan::lifespan] struct App {}
///
/// async fn ends(ConnectInfo(peer): ConnectInfo<Peer>) -> String {
///     format!("from {:?} to {:?}", peer.remote_addr(), peer.local_addr())
/// }
///
/// let server = Server::<App>::with("127.0.0.1:3000", |_| {
///     Router::new().route("/", get(ends)).into_make_service_with_connect_info::<Peer>()
/// });
/// # }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Peer {
    remote: Option<SocketAddr>,
    local: Option<SocketAddr>,
    from_listener: Option<Arc<dyn Any + Send + Sync>>,
    #[cfg(unix)]
    credentials: Option<UCred>,
    #[cfg(feature = "tls")]
    pub(crate) certificates: Option<Arc<[CertificateDer<'static>]>>,
}

impl Peer {
    pub(super) fn tcp(stream: &tokio::net::TcpStream, remote: SocketAddr) -> Self {
        Self { remote: Some(remote), local: stream.local_addr().ok(), ..Self::default() }
    }

    #[cfg(unix)]
    pub(super) fn unix(stream: &tokio::net::UnixStream) -> Self {
        Self { credentials: stream.peer_cred().ok(), ..Self::default() }
    }

    /// Turns `::ffff:a.b.c.d` into `a.b.c.d`.
    pub(super) fn with_plain_ipv4(mut self) -> Self {
        for address in [&mut self.remote, &mut self.local].into_iter().flatten() {
            address.set_ip(address.ip().to_canonical());
        }
        self
    }

    #[cfg(feature = "_hyper")]
    pub(super) fn foreign(address: impl Any + Send + Sync) -> Self {
        let address: Arc<dyn Any + Send + Sync> = Arc::new(address);
        let remote = address.downcast_ref().copied();
        Self { remote, from_listener: Some(address), ..Self::default() }
    }

    /// The client's address as a listener of your own gave it, if `T` is that listener's `Addr`.
    /// When that is `SocketAddr`, [`remote_addr`](Self::remote_addr) has it too.
    ///
    /// ```
    /// struct VsockAddr {
    ///     machine: u32,
    /// }
    ///
    /// fn machine(peer: &lifespan::Peer) -> Option<u32> {
    ///     Some(peer.listener_addr::<VsockAddr>()?.machine)
    /// }
    /// ```
    pub fn listener_addr<T: Any>(&self) -> Option<&T> {
        self.from_listener.as_ref()?.downcast_ref()
    }

    /// The client's address, or `None` on a Unix socket.
    pub fn remote_addr(&self) -> Option<SocketAddr> {
        self.remote
    }

    /// The address that the client connected to, or `None` on a Unix socket.
    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.local
    }

    /// The client's user, group and process on a Unix socket, or `None` on TCP.
    #[cfg(unix)]
    pub fn credentials(&self) -> Option<UCred> {
        self.credentials
    }

    /// The chain that the client presented and the server's verifier accepted, its own certificate
    /// first. It is empty unless the TLS configuration asks for one.
    #[cfg(feature = "tls")]
    pub fn certificates(&self) -> &[CertificateDer<'static>] {
        self.certificates.as_deref().unwrap_or_default()
    }
}
