//! The subscriber that the log file and the traces install if the program has none.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, PoisonError};

use lifespan::BoxError;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// Whether some subscriber has taken the part that feeds a provider.
pub(crate) struct Wiring {
    wired: AtomicBool,
    /// The function that gives that part.
    part: &'static str,
}

impl Wiring {
    pub(crate) const fn of(part: &'static str) -> Self {
        Self { wired: AtomicBool::new(false), part }
    }

    pub(crate) fn set(&self) {
        self.wired.store(true, SeqCst);
    }

    /// Fails if the program's own subscriber lacks the part, since nothing would ever arrive.
    pub(crate) fn ensure(&self) -> Result<(), BoxError> {
        // Under `concurrent`, both providers can come here at once.
        static INSTALLING: Mutex<()> = Mutex::new(());

        let _alone = INSTALLING.lock().unwrap_or_else(PoisonError::into_inner);
        if self.wired.load(SeqCst) {
            return Ok(());
        }
        if tracing::dispatcher::has_been_set() {
            let part = self.part;
            return Err(format!("the program has its own subscriber; add `{part}` to it").into());
        }
        install()
    }
}

fn install() -> Result<(), BoxError> {
    let levels = match std::env::var("RUST_LOG").unwrap_or_default().trim() {
        "" => Targets::new().with_default(LevelFilter::INFO),
        levels => levels.parse().map_err(|error| format!("RUST_LOG is not valid: {error}"))?,
    };
    let lines = tracing_subscriber::fmt::layer().with_ansi(false);
    #[cfg(feature = "log-file")]
    let lines = lines.with_writer(crate::log_file::writer());
    let subscriber = tracing_subscriber::registry().with(lines.with_filter(levels));
    #[cfg(feature = "opentelemetry")]
    let subscriber = subscriber.with(crate::opentelemetry::layer().with_filter(LevelFilter::INFO));
    Ok(subscriber.try_init()?)
}
