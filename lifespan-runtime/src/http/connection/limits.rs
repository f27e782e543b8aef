//! The limits on one connection, and their defaults.

use std::time::Duration;

use crate::per_request::upload::UPLOAD_TIMEOUT;

/// The default for a client that takes nothing of its response.
const STALL_TIMEOUT: Duration = Duration::from_secs(11 * 60);

/// An HTTP/2 client is pinged after this long, and has as long again to answer. A ping queues behind
/// a response that the client has paused, so a shorter time would end slow downloads.
pub(crate) const PING_AFTER: Duration = Duration::from_secs(STALL_TIMEOUT.as_secs() / 2);

/// The whole life of a connection on a spare seat: a second each for its TLS handshake, its request
/// head and the checks.
const SPARE_LIFE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(crate) struct Limits {
    /// For a request head, from the connect or from its first byte.
    pub(crate) head: Duration,
    pub(crate) idle: Duration,
    pub(crate) upload: Option<Duration>,
    pub(crate) download: Duration,
    pub(crate) max_age: Option<MaxAge>,
    pub(crate) only: Option<HttpVersion>,
    pub(crate) half_close: bool,
    pub(crate) http2: Http2Limits,
    /// The connection has a spare seat above the cap, so any other request gets 503.
    pub(crate) only_probes: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct MaxAge {
    pub(crate) age: Duration,
    pub(crate) grace: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum HttpVersion {
    Http1,
    Http2,
}

/// `None` stands for the framework's default.
#[derive(Clone, Copy, Default)]
pub(crate) struct Http2Limits {
    pub(crate) streams: Option<u32>,
    pub(crate) header_bytes: Option<u32>,
    pub(crate) stream_window: Option<u32>,
    pub(crate) connection_window: Option<u32>,
    pub(crate) ping_every: Option<Duration>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            head: Duration::from_secs(30),
            // Closing an idle connection races with its next request, so the proxy should be the
            // one to do it. Envoy keeps its own for an hour.
            idle: Duration::from_secs(65 * 60),
            upload: None,
            download: STALL_TIMEOUT,
            max_age: None,
            only: None,
            half_close: false,
            http2: Http2Limits::default(),
            only_probes: false,
        }
    }
}

impl Limits {
    pub(crate) fn for_spare_seats(&self) -> Self {
        let max_age = Some(MaxAge { age: Duration::ZERO, grace: SPARE_LIFE });
        Self { max_age, only_probes: true, ..self.clone() }
    }

    /// The time for the next bytes of a request's body.
    pub(crate) fn upload(&self, http2: bool) -> Duration {
        // HTTP/2's streams share a window, which another handler's unread body can fill. The client
        // is then not allowed to send, and that looks like a stall from here.
        self.upload.unwrap_or(if http2 { STALL_TIMEOUT } else { UPLOAD_TIMEOUT })
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let times = [
            ("head_timeout", Some(self.head)),
            ("idle_timeout", Some(self.idle)),
            ("upload_timeout", self.upload),
            ("download_timeout", Some(self.download)),
            ("max_connection_age", self.max_age.map(|max| max.age)),
            ("http2_keepalive_interval", self.http2.ping_every),
        ];
        times.into_iter().try_for_each(|(name, time)| check_time(name, time))?;
        if self.http2.streams == Some(0) || self.http2.header_bytes == Some(0) {
            return Err(
                "`max_concurrent_streams` and `http2_max_header_list_size` cannot be 0".into()
            );
        }
        let mut windows = self.http2.stream_window.into_iter().chain(self.http2.connection_window);
        match windows.find(|window| !(1..1 << 31).contains(window)) {
            Some(window) => {
                Err(format!("`http2_windows` takes 1 to 2147483647 bytes, not {window}"))
            }
            None => Ok(()),
        }
    }
}

/// To actix-web, zero means no limit. Here it would cut off every client.
pub(crate) fn check_time(name: &str, time: Option<Duration>) -> Result<(), String> {
    match time {
        Some(Duration::ZERO) => {
            Err(format!("`{name}` cannot be zero; for no limit, give `Duration::MAX`"))
        }
        _ => Ok(()),
    }
}

/// Shortens a time such as `Duration::MAX`, which would overflow when it is added to an `Instant`.
pub(crate) fn finite(time: Duration) -> Duration {
    time.min(Duration::from_secs(30 * 365 * 24 * 3600))
}
