//! How a listener accepts.

use std::time::Duration;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct AcceptSettings {
    /// `None` leaves the number to [`ConnectionCap`](super::cap::ConnectionCap).
    pub(crate) max_connections: Option<usize>,
    pub(crate) backlog: Option<u32>,
    pub(crate) keepalive: Option<Keepalive>,
    /// The server gets spare seats above its cap, on which it serves nothing but probes.
    pub(crate) answers_probes: bool,
}

/// The kernel probes a quiet connection, and fails it if the client's machine is gone. Nothing else
/// would end a quiet HTTP/1 stream or WebSocket.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Keepalive {
    pub(crate) after: Duration,
    pub(crate) interval: Duration,
    pub(crate) retries: Option<u32>,
}

impl Keepalive {
    pub(super) const DEFAULT: Self =
        Self { after: Duration::from_secs(60), interval: Duration::from_secs(15), retries: None };

    pub(super) fn set_on(self, socket: &socket2::Socket) -> std::io::Result<()> {
        let probes = socket2::TcpKeepalive::new().with_time(self.after);
        #[cfg(any(target_os = "linux", target_os = "macos", windows))]
        let probes = probes.with_interval(self.interval);
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        let probes = self.retries.into_iter().fold(probes, socket2::TcpKeepalive::with_retries);
        socket.set_tcp_keepalive(&probes)
    }

    /// Linux refuses any other values, and would do so only once a client has connected.
    fn is_valid(self) -> bool {
        [self.after, self.interval].iter().all(|time| (1..=32_767).contains(&time.as_secs()))
            && self.retries.is_none_or(|retries| (1..=127).contains(&retries))
    }
}

impl AcceptSettings {
    pub(crate) fn check(&self) -> Result<(), &'static str> {
        if self.max_connections == Some(0) {
            return Err("`max_connections` must be at least 1");
        }
        if self.keepalive.is_some_and(|keepalive| !keepalive.is_valid()) {
            return Err("`tcp_keepalive` takes times of 1 to 32767 s, and 1 to 127 retries");
        }
        Ok(())
    }
}
