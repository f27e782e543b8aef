//! Caps the open connections of each server, and of the whole process.
//!
//! Each connection has a [`Seat`]. A client that finds none free waits, and idle connections are
//! asked to leave for it. Otherwise silent clients could keep out all others, and the probes too.
//!
//! If the connections are busy instead, a probe still stands behind the other waiting clients. The
//! only way to reach it is to accept those too. So if the queue has come to a standstill, a server
//! that has probes gives out a few spare seats. On those a probe is answered, and any other request
//! is refused.

use std::num::NonZero;
use std::ops::Range;
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use futures_util::future::OptionFuture;
use slab::Slab;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use crate::base::output::log;
use crate::server::ServerContext;

/// actix-web's default for each of its workers.
const CONNECTIONS_PER_CORE: usize = 25_000;

/// While a client waits, connections are asked to leave this often, an eighth of them each time.
const EVICT_EVERY: Duration = Duration::from_millis(100);
const LOG_EVERY: Duration = Duration::from_secs(60);

/// A server is full for this long before it gives out spare seats, so that a short burst is served
/// whole. It is half of Kubernetes' default time limit for a probe.
const SPARE_AFTER: Duration = Duration::from_millis(500);

/// The queue stands still if it takes this long to give out an eighth of the seats. By then idle
/// connections that were asked to leave have done so, unless their clients refuse.
const STANDSTILL: Duration = Duration::from_secs(3);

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
    fn is_at_work(&self) -> bool;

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
pub struct Seat(SeatKind);

enum SeatKind {
    /// Its key in `SEATS`.
    Usual(usize),
    Spare(#[allow(dead_code, reason = "kept for its drop")] OwnedSemaphorePermit),
}

impl Seat {
    pub(crate) fn occupy(&self, occupant: Weak<dyn Occupant>) {
        if let SeatKind::Usual(key) = self.0 {
            seats()[key].occupant = Some(occupant);
        }
    }

    /// Its connection must be served nothing but probes, and must end soon.
    pub(crate) fn is_spare(&self) -> bool {
        matches!(self.0, SeatKind::Spare(_))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if let SeatKind::Usual(key) = self.0 {
            seats().remove(key).server.fetch_sub(1, Relaxed);
            SEAT_FREED.notify_waiters();
        }
    }
}

/// Gives out the seats of one server.
pub(super) struct ConnectionCap {
    open: Arc<AtomicUsize>,
    most: usize,
    most_in_process: usize,
    spare: Option<Arc<Semaphore>>,
    /// From the first to the latest moment at which a client found no seat, without a long break.
    full: Option<Range<Instant>>,
    /// At the last eviction, too few connections were idle for the waiting clients to move up.
    all_are_busy: bool,
    /// When an eighth of the seats had last been given out, and how many have been since.
    moved_up: (Instant, usize),
    next_eviction: Instant,
    next_log: Instant,
    next_spare_log: Instant,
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
        if context.0.accept.max_connections > Some(free) {
            let limit = most;
            log!(
                warn,
                limit,
                free,
                "max_connections is above the free descriptors; raise ulimit -n"
            );
        }
        // These come out of the reserve too.
        let spare = (context.0.accept.answers_probes && !context.0.only_probes)
            .then(|| Arc::new(Semaphore::new((reserved / 8).clamp(2, 128))));
        let now = Instant::now();
        Self {
            open: Arc::default(),
            most,
            most_in_process,
            spare,
            full: None,
            all_are_busy: false,
            moved_up: (now, 0),
            next_eviction: now,
            next_log: now,
            next_spare_log: now,
        }
    }

    /// From the close on there are no probes to answer, and every waiting client is to be served.
    pub(super) fn withdraw_spare_seats(&mut self) {
        self.spare = None;
    }

    /// Waits for a free seat. It is cancel safe.
    pub(super) async fn seat(&mut self) -> Seat {
        if let Some(seat) = self.try_seat() {
            self.full = None;
            return seat;
        }
        loop {
            let freed = pin!(SEAT_FREED.notified());
            if let Some(seat) = self.try_seat() {
                return seat;
            }
            if Instant::now() >= self.next_eviction {
                self.next_eviction = Instant::now() + EVICT_EVERY;
                self.all_are_busy = !self.evict();
            }
            let patience = if self.all_are_busy { SPARE_AFTER } else { STANDSTILL };
            let may_spare = self.note_full() >= patience && self.moved_up.0.elapsed() >= STANDSTILL;
            let spare = OptionFuture::from(
                self.spare.clone().filter(|_| may_spare).map(Semaphore::acquire_owned),
            );
            tokio::select! {
                biased;
                _ = timeout_at(self.next_eviction, freed) => {}
                Some(Ok(permit)) = spare => return self.spare_seat(permit),
            }
        }
    }

    /// Gives for how long the server has been full.
    fn note_full(&mut self) -> Duration {
        let now = Instant::now();
        let unbroken = self.full.take().filter(|full| now - full.end < SPARE_AFTER);
        let since = unbroken.map_or(now, |full| full.start);
        self.full = Some(since..now);
        now - since
    }

    fn spare_seat(&mut self, permit: OwnedSemaphorePermit) -> Seat {
        if Instant::now() >= self.next_spare_log {
            self.next_spare_log = Instant::now() + LOG_EVERY;
            log!(warn, "the connections are all busy; new clients get 503, except for probes");
        }
        Seat(SeatKind::Spare(permit))
    }

    fn try_seat(&mut self) -> Option<Seat> {
        let mut seats = seats();
        if self.server_is_full() || seats.len() >= self.most_in_process {
            return None;
        }
        self.moved_up.1 += 1;
        if self.moved_up.1 >= self.most.min(self.most_in_process).div_ceil(8) {
            self.moved_up = (Instant::now(), 0);
        }
        Some(self.add_seat(&mut seats))
    }

    /// For the one client that was accepted but had no seat at the close. It has its descriptor.
    pub(super) fn seat_above_the_cap(&self) -> Seat {
        self.add_seat(&mut seats())
    }

    fn add_seat(&self, seats: &mut Slab<SeatRecord>) -> Seat {
        self.open.fetch_add(1, Relaxed);
        Seat(SeatKind::Usual(
            seats.insert(SeatRecord { server: self.open.clone(), occupant: None }),
        ))
    }

    fn server_is_full(&self) -> bool {
        self.open.load(Relaxed) >= self.most
    }

    /// If it is the process that is full, the connections of any server will do. Gives whether
    /// enough of them are idle for the waiting clients to move up.
    fn evict(&mut self) -> bool {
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
        let batch = limit.div_ceil(8);
        let mut idle: Vec<_> = occupants
            .iter()
            .filter_map(|occupant| Some((occupant.idleness()?, occupant)))
            .collect();
        idle.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        idle.iter().take(batch).for_each(|(_, occupant)| occupant.retire());
        occupants.iter().filter(|occupant| !occupant.is_at_work()).count() >= batch
    }
}

/// The limit on file descriptors, less those that are open and are not connections.
#[cfg(unix)]
fn free_descriptors() -> usize {
    let limit = rlimit::Resource::NOFILE.get_soft().ok().and_then(|limit| limit.try_into().ok());
    let open = std::fs::read_dir("/dev/fd").map_or(0, Iterator::count);
    limit.unwrap_or(usize::MAX).saturating_sub(open.saturating_sub(seats().len()))
}

#[cfg(not(unix))]
fn free_descriptors() -> usize {
    usize::MAX
}
