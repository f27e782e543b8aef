//! The settings that only actix-web has.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use actix_web::dev::Extensions;

use crate::http::connection::limits::{HttpVersion, Limits};
use crate::server::Peer;

/// As many as one tokio runtime may have. The workers' runtimes divide them.
const BLOCKING_THREADS: usize = 512;

type OnConnect = Arc<dyn Fn(&Peer, &mut Extensions) + Send + Sync>;

#[derive(Clone)]
pub(super) struct ActixSettings {
    pub(super) workers: usize,
    pub(super) blocking_threads: Option<usize>,
    pub(super) hostname: Option<String>,
    pub(super) on_connect: Option<OnConnect>,
    pub(super) write_buffer: Option<usize>,
    /// The time for a client to stop sending a body that nobody reads, so that it gets the response
    /// and not a reset.
    pub(super) linger: Duration,
}

impl Default for ActixSettings {
    fn default() -> Self {
        Self {
            workers: std::thread::available_parallelism().map_or(1, NonZero::get),
            blocking_threads: None,
            hostname: None,
            on_connect: None,
            write_buffer: None,
            linger: Duration::from_secs(1),
        }
    }
}

impl ActixSettings {
    /// Also limits the server to HTTP/1, if HTTP/2 is not compiled in.
    pub(super) fn check(&self, limits: &mut Limits) -> Result<(), &'static str> {
        if self.workers == 0 {
            return Err("an actix server needs at least one worker");
        }
        if self.blocking_threads == Some(0) || self.write_buffer == Some(0) {
            return Err("`worker_max_blocking_threads` and `h1_write_buffer_size` cannot be 0");
        }
        if cfg!(not(feature = "actix-http2"))
            && limits.only.replace(HttpVersion::Http1) == Some(HttpVersion::Http2)
        {
            return Err("`http2_only` needs lifespan's feature `actix-http2`");
        }
        Ok(())
    }

    pub(super) fn blocking_threads_per_worker(&self) -> usize {
        self.blocking_threads.unwrap_or((BLOCKING_THREADS / self.workers).max(1))
    }
}
