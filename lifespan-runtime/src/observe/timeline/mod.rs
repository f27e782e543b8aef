//! Where the time of a start or a stop went.

mod path;
mod recorder;
mod render;

use std::time::Duration;

pub(crate) use self::path::concurrent_plan;
pub(crate) use self::recorder::Recorder;

/// The steps of one start, reload or stop, from [`Builder::on_timeline`](crate::Builder::on_timeline).
///
/// `Display` draws them as bars, solid on the critical path.
///
/// ```
/// use lifespan::{Timeline, lifespan};
/// use tokio::time::{Duration, sleep};
///
/// #[lifespan]
/// struct App {
///     #[resource(acquire = sleep(Duration::from_millis(300)).await)]
///     db: (),
///     #[resource(acquire = sleep(Duration::from_millis(100)).await)]
///     cache: (),
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), lifespan::Error> {
/// let (sender, timelines) = std::sync::mpsc::channel::<Timeline>();
/// App::builder().on_timeline(move |timeline| drop(sender.send(timeline))).scope(async |_| ()).await?;
///
/// let start = timelines.recv().unwrap();
/// eprintln!("{start}");
/// assert!(start.is_start());
/// assert_eq!(start.took(), Duration::from_millis(400));
/// assert_eq!(start.steps().last(), Some(("cache", Duration::from_millis(100))));
/// assert!(start.critical_path().eq(["db"]));
/// assert_eq!(start.concurrent_would_save(), Duration::from_millis(100));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Timeline {
    state: &'static str,
    subject: Subject,
    took: Duration,
    /// In the order in which they began.
    bars: Vec<Bar>,
    saving: Duration,
}

/// What a timeline is of.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Subject {
    Start,
    FailedStart,
    InterruptedStart,
    Reload,
    FailedReload,
    Stop,
}

#[derive(Clone, Debug)]
struct Bar {
    name: String,
    /// Since the start or the stop began.
    from: Duration,
    took: Duration,
    critical: bool,
    note: &'static str,
}

impl Timeline {
    /// Whether this is a start, completed or not.
    pub fn is_start(&self) -> bool {
        self.subject != Subject::Stop && !self.is_reload()
    }

    /// Whether this is a reload, published or not.
    pub fn is_reload(&self) -> bool {
        matches!(self.subject, Subject::Reload | Subject::FailedReload)
    }

    /// How long the whole start or stop took.
    pub fn took(&self) -> Duration {
        self.took
    }

    /// How long each field, task and wait took, retries included, in the order in which they began.
    pub fn steps(&self) -> impl Iterator<Item = (&str, Duration)> {
        self.bars.iter().map(|bar| (bar.name.as_str(), bar.took))
    }

    /// The slowest chain of steps that need one another, which `concurrent` cannot shorten.
    ///
    /// A field is named by its path. A wait that belongs to no field is in parentheses: `(bind)`,
    /// `(drain)`, `(requests)`, `(handles)`, or `(start)` for the steps that a stop interrupted.
    pub fn critical_path(&self) -> impl Iterator<Item = &str> {
        self.bars.iter().filter(|bar| bar.critical).map(|bar| bar.name.as_str())
    }

    /// How much sooner it would have ended if every struct were `#[lifespan(concurrent)]`, and each
    /// step took as long as it did.
    pub fn concurrent_would_save(&self) -> Duration {
        self.saving
    }
}
