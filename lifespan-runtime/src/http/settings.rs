//! The settings that every HTTP server has. To add one, give it a field here and a method in
//! `setters.rs`.

use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::connection::limits::Limits;
#[cfg(feature = "tls")]
use super::connection::tls::{self, Tls, TlsSettings};
use super::connection::{Activity, Transport, Watched};
use super::probes::{Probe, ProbePaths};
use crate::report::BoxError;
#[cfg(feature = "_hyper")]
use crate::server::ForeignListener;
use crate::server::{
    AcceptSettings, Address, ListenSocket, Listening, Occupant, Peer, ServerContext, Socket,
};
use crate::state::{Handle, Lifespan, Link};

/// Gives a server's address and its framework's service `S`, once the state is there.
pub(crate) type MakeService<A, S> =
    Box<dyn FnOnce(Link<A>) -> BoxFuture<'static, Result<(ListenOn, S), BoxError>> + Send>;

/// Where connections come from. `S` is an `Address` until it is bound.
pub(crate) enum ListenOn<S = Address> {
    Socket(S),
    #[cfg(feature = "_hyper")]
    Foreign(ForeignListener),
}

impl From<Address> for ListenOn {
    fn from(address: Address) -> Self {
        Self::Socket(address)
    }
}

impl ListenOn {
    pub(crate) async fn bind(self) -> Result<ListenOn<ListenSocket>, BoxError> {
        match self {
            Self::Socket(address) => address.bind().await.map(ListenOn::Socket),
            #[cfg(feature = "_hyper")]
            Self::Foreign(listener) => Ok(ListenOn::Foreign(listener)),
        }
    }
}

impl ListenOn<ListenSocket> {
    pub(crate) fn local_addr(&self) -> Option<SocketAddr> {
        match self {
            Self::Socket(socket) => socket.local_addr(),
            #[cfg(feature = "_hyper")]
            Self::Foreign(listener) => listener.local_addr,
        }
    }
}

pub(crate) fn at_address<A: Lifespan, S: Send + 'static>(
    address: impl Into<ListenOn>,
    service: impl FnOnce(Link<A>) -> S + Send + 'static,
) -> MakeService<A, S> {
    let address = address.into();
    Box::new(|link| Box::pin(std::future::ready(Ok((address, service(link))))))
}

/// For `with_async`. `erase` turns what the user's `build` gave into the framework's service.
pub(crate) fn from_state<A: Lifespan, Fut, L: Into<Address>, T, S>(
    build: impl FnOnce(Handle<'static, A>) -> Fut + Send + 'static,
    erase: impl FnOnce(Link<A>, T) -> S + Send + 'static,
) -> MakeService<A, S>
where
    Fut: Future<Output = Result<(L, T), BoxError>> + Send,
{
    Box::new(|link| {
        Box::pin(async move {
            let (address, service) = build(link.handle()?).await?;
            Ok((ListenOn::Socket(address.into()), erase(link, service)))
        })
    })
}

#[derive(Default)]
pub(crate) struct HttpSettings {
    pub(crate) on_listen: Option<Box<dyn FnOnce(SocketAddr) + Send>>,
    pub(crate) probes: Option<ProbePaths>,
    pub(crate) accept: AcceptSettings,
    pub(crate) limits: Limits,
    #[cfg(feature = "tls")]
    pub(crate) tls: TlsSettings,
    #[cfg(feature = "_hyper")]
    pub(crate) hyper: Option<super::hyper::Configure>,
}

/// The part of the settings that is still needed once the server accepts.
#[derive(Clone)]
pub(crate) struct ConnectionSettings {
    probes: Option<ProbePaths>,
    pub(crate) limits: Arc<Limits>,
    spare_limits: Arc<Limits>,
    #[cfg(feature = "tls")]
    pub(crate) tls: Option<Arc<Tls>>,
}

impl HttpSettings {
    /// Checks the settings. Call it before binding, so that a mistake turns no client away.
    pub(crate) fn for_connections(&self) -> Result<ConnectionSettings, BoxError> {
        self.probes.iter().try_for_each(ProbePaths::check)?;
        self.accept.check()?;
        self.limits.check()?;
        Ok(ConnectionSettings {
            probes: self.probes.clone(),
            limits: Arc::new(self.limits.clone()),
            spare_limits: Arc::new(self.limits.for_spare_seats()),
            #[cfg(feature = "tls")]
            tls: self.tls.build(self.limits.only)?,
        })
    }

    /// Calls `serve` with each connection that `socket` accepts.
    pub(crate) fn listen(
        mut self,
        socket: ListenOn<ListenSocket>,
        context: ServerContext,
        serve: impl FnMut(Box<dyn Socket>, Peer) + Send + 'static,
    ) -> Listening {
        if let Some((on_listen, address)) = self.on_listen.zip(socket.local_addr()) {
            on_listen(address);
        }
        self.accept.answers_probes |= self.probes.is_some();
        let context = context.accepting(self.accept);
        match socket {
            ListenOn::Socket(socket) => socket.serve(context, serve),
            #[cfg(feature = "_hyper")]
            ListenOn::Foreign(listener) => listener.serve(context, serve),
        }
    }
}

impl ConnectionSettings {
    pub(crate) fn limits_for(&self, socket: &dyn Socket) -> Arc<Limits> {
        let is_spare = socket.seat().is_some_and(|seat| seat.is_spare());
        Arc::clone(if is_spare { &self.spare_limits } else { &self.limits })
    }

    /// Makes an accepted socket ready for HTTP. `None` if its TLS handshake fails.
    pub(crate) async fn open(
        &self,
        socket: Box<dyn Socket>,
        peer: Peer,
        activity: &Arc<Activity>,
    ) -> Option<(Transport, Peer)> {
        activity.belongs_to_this_task().await;
        if activity.limits.only_probes {
            // Now, so that even a response that is ready at once ends the connection.
            activity.retire();
        }
        let socket = Watched::new(socket, activity.clone());
        #[cfg(feature = "tls")]
        let (socket, peer) = tls::open(socket, peer, self.tls.as_deref()).await?;
        Some((Transport::new(socket, activity.clone()), peer))
    }

    #[inline]
    pub(crate) fn probe(&self, method: &str, path: &str) -> Option<Probe> {
        self.probes.as_ref()?.asked_by(method, path)
    }
}
