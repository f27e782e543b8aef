//! What the servers do, on either side and in any framework.

use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use lifespan::{BoxError, Event, Outcome, Reject, RequestProvider, lifespan};
use metrics::Gauge;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Feature {
    Provider,
    SignIn,
    Reject,
    Event,
    Metrics,
    FromRef,
    Cap,
}

impl Feature {
    /// Whether its state is [`Scoped`], and not [`Plain`].
    pub(super) fn is_per_request(self) -> bool {
        matches!(self, Self::Provider | Self::SignIn | Self::Reject | Self::Event)
    }
}

pub(super) const MAX_CONNECTIONS: usize = 1_000;
pub(super) const REFUSAL: &str = "say who you are";

#[lifespan]
pub(super) struct Plain {
    #[resource(acquire = "notes".into(), from_ref)]
    name: Arc<str>,
}

#[lifespan]
pub(super) struct Scoped {
    #[per_request(with = Audit)]
    sizes: Vec<usize>,

    #[per_request(
        acquire = sign_in(request.headers.get("x-user")).ok_or_else(|| Reject::status(401).body(REFUSAL))?,
        shared,
    )]
    user: String,

    #[per_request(acquire = fail()?)]
    failing: (),
}

pub(super) fn scoped_builder() -> ScopedBuilder {
    Scoped::builder().on_event(|event| {
        if let Event::RequestFailed { .. } = event {
            FAILURES.fetch_add(1, Relaxed);
        }
    })
}

/// It does no I/O, so that only what is around it is timed.
pub(super) struct Audit;

impl RequestProvider for Audit {
    type Value = Vec<usize>;

    async fn acquire(&self) -> Result<Vec<usize>, BoxError> {
        Ok(Vec::new())
    }

    async fn release(&self, sizes: Vec<usize>, _: Outcome) -> Result<(), BoxError> {
        black_box(sizes);
        Ok(())
    }
}

pub(super) async fn audit_by_hand(size: usize) {
    let mut sizes = Audit.acquire().await.expect("it cannot fail");
    sizes.push(size);
    Audit.release(sizes, Outcome::Status(200)).await.expect("it cannot fail");
}

pub(super) fn sign_in(header: Option<impl AsRef<[u8]>>) -> Option<String> {
    String::from_utf8(header?.as_ref().to_vec()).ok()
}

static FAILURES: AtomicU64 = AtomicU64::new(0);

fn fail() -> Result<(), BoxError> {
    black_box(Err("the pool is closed".into()))
}

pub(super) fn fail_by_hand() {
    if let Err(error) = fail() {
        // One write, as lifespan's line is.
        let line = format!("a request failed: {error}\n");
        eprint!("{line}");
        FAILURES.fetch_add(1, Relaxed);
    }
}

/// Counts a request for as long as it lives.
pub(super) struct InFlight;

static IN_FLIGHT: LazyLock<Gauge> = LazyLock::new(|| metrics::gauge!("requests_in_flight"));

impl InFlight {
    pub(super) fn new() -> Self {
        IN_FLIGHT.increment(1);
        Self
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        IN_FLIGHT.decrement(1);
    }
}
