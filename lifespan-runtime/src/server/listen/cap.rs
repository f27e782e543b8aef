//! Caps the open connections of each server, and of the whole process.
//!
//! Each connection has a [`Seat`]. A client that finds none free waits, and idle connections are
//! asked to leave for it. Otherwise silent clients could keep out all others, and the probes too.

use std::num::NonZero;
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use slab::Slab;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::base::output::log;
use crate::server::ServerContext;

/// actix-web's default for each of its workers.
const CONNECTIONS_PER_CORE: usize = 25_000;

/// While a client waits, connections are asked to leave this often, an eighth of them each time.
const EVICT_EVERY: Duration = Duration::from_millis(100);
const LOG_EVERY: Duration = Duration::from_secs(60);

/// File descriptors belong to the process, so the servers of all runs share this.
static SEATS: Mutex<Slab<SeatRecord>> = Mutex::new(Slab::new());
static SEAT_FREED: Notify = Notify::const_new();

fn seats() -> MutexGuard<'static, Slab<SeatRecord>> {
    SEATS.lock().unwrap_or_else(PoisonError::into_inner)
}

struct SeatRecord {
    /// The `open` of its server's [`ConnectionCap`].
    server: Arc<AtomicUsize>,
    occupant: Option<Weak<dyn Occupant>>,
}

/// A connection that can be asked to give up its seat.
pub(crate) trait Occupant: Send + Sync {
    /// `None` while it is at work, or is already leaving.
    fn idleness(&self) -> Option<Idleness>;

    /// Ends it without losing a request that is on its way.
    fn retire(&self);
}

/// The least is asked to leave first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Idleness {
    pub(crate) has_had_requests: bool,
    pub(crate) since: Instant,
}

/// Counts one connection until it is dropped.
#[allow(unnameable_types, reason = "only a hidden method of `Socket` gives it")]
pub struct Seat(usize);

impl Seat {
    pub(crate) fn occupy(&self, occupant: Weak<dyn Occupant>) {
        seats()[self.0].occupant = Some(occupant);
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        seats().remove(self.0).server.fetch_sub(1, Relaxed);
        SEAT_FREED.notify_waiters();
    }
}

/// Gives out the seats of one server.
pub(super) struct ConnectionCap {
    open: Arc<AtomicUsize>,
    most: usize,
    most_in_process: usize,
    next_eviction: Instant,
    next_log: Instant,
}

impl ConnectionCap {
    pub(super) fn new(context: &ServerContext) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        // The rest of the process keeps these, for its pools and files.
        let free = free_descriptors();
        let reserved = (free / 4).clamp(16, 4096).min(free / 2);
        let (most, most_in_process) = match context.0.accept.max_connections {
            Some(most) => (most, usize::MAX),
            // Out of the reserve, so that probes are answered however full the other servers are.
            None if context.0.only_probes => ((reserved / 4).max(2), usize::MAX),
            None => (CONNECTIONS_PER_CORE * cores, (free - reserved).max(1)),
        };
        let now = Instant::now();
        Self { open: Arc::default(), most, most_in_process, next_eviction: now, next_log: now }
    }

    /// Waits for a free seat. It is cancel safe.
    pub(super) async fn seat(&mut self) -> Seat {
        if let Some(seat) = self.try_seat() {
            return seat;
        }
        loop {
            let freed = pin!(SEAT_FREED.notified());
            if let Some(seat) = self.try_seat() {
                return seat;
            }
            if Instant::now() >= self.next_eviction {
                self.next_eviction = Instant::now() + EVICT_EVERY;
                self.evict();
            }
            let _ = timeout_at(self.next_eviction, freed).await;
        }
    }

    fn try_seat(&self) -> Option<Seat> {
        let mut seats = seats();
        if self.server_is_full() || seats.len() >= self.most_in_process {
            return None;
        }
        self.open.fetch_add(1, Relaxed);
        Some(Seat(seats.insert(SeatRecord { server: self.open.clone(), occupant: None })))
    }

    fn server_is_full(&self) -> bool {
        self.open.load(Relaxed) >= self.most
    }

    /// If it is the process that is full, the connections of any server will do.
    fn evict(&mut self) {
        let only_ours = self.server_is_full();
        let (limit, set_by) = match only_ours {
            true => (self.most, "max_connections"),
            false => (self.most_in_process, "ulimit -n"),
        };
        if Instant::now() >= self.next_log {
            self.next_log = Instant::now() + LOG_EVERY;
            log!(warn, limit, set_by, "too many connections; closing idle ones for new clients");
        }
        let occupants: Vec<_> = seats()
            .iter()
            .filter(|(_, seat)| !only_ours || Arc::ptr_eq(&seat.server, &self.open))
            .filter_map(|(_, seat)| seat.occupant.as_ref()?.upgrade())
            .collect();
        let mut idle: Vec<_> = occupants
            .iter()
            .filter_map(|occupant| Some((occupant.idleness()?, occupant)))
            .collect();
        idle.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        idle.iter().take(limit.div_ceil(8)).for_each(|(_, occupant)| occupant.retire());
    }
}

/// The limit on file descriptors, less those that are open and are not connections.
#[cfg(unix)]
fn free_descriptors() -> usize {
    use rustix::process::{Resource, getrlimit};

    let limit = getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok());
    let open = std::fs::read_dir("/dev/fd").map_or(0, Iterator::count);
    limit.unwrap_or(usize::MAX).saturating_sub(open.saturating_sub(seats().len()))
}

#[cfg(not(unix))]
fn free_descriptors() -> usize {
    usize::MAX
}
