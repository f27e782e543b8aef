//! Accepts on a listener of the user's, such as one for the PROXY protocol or vsock.

use std::fmt::Debug;
use std::net::SocketAddr;
use std::time::Duration;

use axum::serve::Listener;
use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, timeout};

use super::accept::seat_or_report;
use super::cap::{ConnectionCap, Seat};
use super::seated::Seated;
use super::{Peer, Socket};
use crate::server::{Listening, ServerContext};

/// Such a listener cannot say whether its backlog is empty. At the close it is taken to be so once
/// it has given nothing for `QUIET`, or after `LONGEST_CLOSE` if clients keep coming.
const QUIET: Duration = Duration::from_millis(50);
const LONGEST_CLOSE: Duration = Duration::from_secs(1);

trait ForeignIo: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> ForeignIo for T {}

impl Socket for Seated<Box<dyn ForeignIo>> {
    fn seat(&self) -> Option<&Seat> {
        Some(&self.seat)
    }
}

/// An axum `Listener` with its type erased.
pub(crate) struct ForeignListener {
    name: String,
    pub(crate) local_addr: Option<SocketAddr>,
    /// A stream keeps an `accept` that is half done, which may be reading a client's first bytes.
    clients: BoxStream<'static, (Box<dyn ForeignIo>, Peer)>,
}

impl ForeignListener {
    pub(crate) fn new(listener: impl Listener<Addr: Debug + Sync + 'static>) -> Self {
        let local = listener.local_addr().ok();
        let name = local.as_ref().map_or("an unknown address".into(), |local| format!("{local:?}"));
        let local_addr = local.and_then(|local| Peer::foreign(local).remote_addr());
        let clients = stream::unfold(listener, |mut listener| async {
            let (socket, address) = listener.accept().await;
            Some(((Box::new(socket) as Box<dyn ForeignIo>, Peer::foreign(address)), listener))
        });
        Self { name, local_addr, clients: clients.boxed() }
    }

    pub(crate) fn serve(
        self,
        context: ServerContext,
        mut connected: impl FnMut(Box<dyn Socket>, Peer) + Send + 'static,
    ) -> Listening {
        let mut clients = self.clients;
        Listening::new(self.name, async move {
            let (mut cap, mut closing) = (ConnectionCap::new(&context), context.closing());
            let mut closed: Option<Instant> = None;
            loop {
                let client = match closed {
                    None => tokio::select! {
                        biased;
                        () = &mut closing => {
                            closed = Some(Instant::now());
                            cap.withdraw_spare_seats();
                            continue;
                        }
                        client = clients.next() => client,
                    },
                    Some(closed) if closed.elapsed() >= LONGEST_CLOSE => None,
                    Some(_) => timeout(QUIET, clients.next()).await.ok().flatten(),
                };
                let Some((socket, peer)) = client else { return Ok(()) };
                let seat = match closed {
                    Some(_) => seat_or_report(&mut cap, &context).await,
                    None => tokio::select! {
                        biased;
                        seat = cap.seat() => seat,
                        () = &mut closing => cap.seat_above_the_cap(),
                    },
                };
                connected(Box::new(Seated { socket, seat }), peer);
            }
        })
    }
}
