//! The phase of a run and the status of its fields, for probes and for code.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout_at};

use crate::control::Control;
use crate::plan::{NodeId, Plan, Role};
use crate::sync::Mutex;

/// The results of a round of checks serve every probe that comes this soon after it began.
const FRESH_FOR: Duration = Duration::from_millis(500);

/// How long a probe waits for a round. Kubernetes gives it 1 s by default. A check that takes longer
/// goes on, and until it ends its field has the status of the last one.
const PATIENCE: Duration = Duration::from_millis(750);

/// Where a run is; see [`Health`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Phase {
    /// Fields are being acquired, and then ports are bound.
    Starting,
    /// Tasks run and servers accept.
    Ready,
    /// Readiness says 503, while servers still accept.
    Draining,
    /// Listeners are closed; requests finish, and then tasks.
    Stopping,
    /// Fields are being released.
    Releasing,
    /// Teardown is over.
    Stopped,
}

/// How one field is; see [`Health`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// Its turn has not come.
    Pending,
    /// It is being acquired.
    Starting,
    /// It is in order.
    Up,
    /// `when` or `without_tasks` switched it off.
    Off,
    /// It is absent or failing under `on_error = degrade`, or waits to restart. The service is ready.
    Degraded,
    /// It failed, or its last check did. The service is not ready.
    Failing,
    /// It is released, or is a task that has ended.
    Down,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Status {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Starting => "starting",
            Self::Up => "up",
            Self::Off => "off",
            Self::Degraded => "degraded",
            Self::Failing => "failing",
            Self::Down => "down",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What `/readyz` says, from [`Handle::health`](crate::Handle::health).
///
/// ```
/// use lifespan::{Handle, Phase, Status, lifespan};
///
/// #[lifespan]
/// struct App {
///     #[resource(acquire = "none".parse()?, on_error = degrade)]
///     cache_size: Option<u32>,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
/// let health = App::builder().scope(async |app| Handle::health(&app).await).await?;
/// assert_eq!(health.phase(), Phase::Ready);
/// assert_eq!(health.status("cache_size"), Some(Status::Degraded));
/// assert!(health.is_ready() && health.is_degraded());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Health {
    phase: Phase,
    fields: Vec<(String, Status)>,
}

impl Health {
    /// The phase of the run.
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// Whether the phase is [`Phase::Ready`] and no field is [`Status::Failing`].
    pub fn is_ready(&self) -> bool {
        self.phase == Phase::Ready && self.fields().all(|(_, status)| status != Status::Failing)
    }

    /// Whether any field is [`Status::Degraded`].
    pub fn is_degraded(&self) -> bool {
        self.fields().any(|(_, status)| status == Status::Degraded)
    }

    /// The resources, tasks, hooks and mounts by path, in declaration order.
    pub fn fields(&self) -> impl Iterator<Item = (&str, Status)> {
        self.fields.iter().map(|(path, status)| (path.as_str(), *status))
    }

    /// The status of the field with this path, such as `db` or `billing.db`.
    pub fn status(&self, path: &str) -> Option<Status> {
        self.fields().find_map(|(field, status)| (field == path).then_some(status))
    }
}

/// A field's part in a round of checks, which is over when all parts are dropped.
pub(crate) type Round = watch::Receiver<()>;

pub(crate) struct Board {
    notes: Mutex<Notes>,
    control: Arc<Control>,
}

struct Notes {
    phase: Phase,
    statuses: Vec<Status>,
    checkers: Vec<mpsc::Sender<Round>>,
    round: Option<(Instant, Arc<watch::Sender<()>>)>,
}

impl Board {
    pub(crate) fn new(plan: &Plan, control: Arc<Control>) -> Self {
        let statuses = vec![Status::Pending; plan.nodes.len()];
        let notes = Notes { phase: Phase::Starting, statuses, checkers: Vec::new(), round: None };
        Self { notes: Mutex::new(notes), control }
    }

    pub(crate) fn phase(&self) -> Phase {
        self.notes.lock().phase
    }

    pub(crate) fn enter(&self, phase: Phase) {
        self.notes.lock().phase = phase;
    }

    /// The runtime has ended under the run, so nothing is up any more.
    pub(crate) fn abandon(&self) {
        let mut notes = self.notes.lock();
        if std::mem::replace(&mut notes.phase, Phase::Stopped) != Phase::Stopped {
            notes.statuses.fill(Status::Down);
        }
    }

    pub(crate) fn status(&self, node: NodeId) -> Status {
        self.notes.lock().statuses[node]
    }

    /// Returns the status that it had.
    pub(crate) fn set(&self, node: NodeId, status: Status) -> Status {
        std::mem::replace(&mut self.notes.lock().statuses[node], status)
    }

    /// Makes the caller part of every later round of checks.
    pub(crate) fn rounds(&self) -> mpsc::Receiver<Round> {
        let (sender, rounds) = mpsc::channel(1);
        self.notes.lock().checkers.push(sender);
        rounds
    }

    /// Joins the current round of checks, or begins one. The fields run and bound the checks, so a
    /// prober that gives up cancels nothing.
    pub(crate) async fn checked(&self, plan: &Plan) -> Health {
        if let Some((began, round)) = self.round() {
            let _ = timeout_at(began + PATIENCE, round.closed()).await;
        }
        self.snapshot(plan)
    }

    fn round(&self) -> Option<(Instant, Arc<watch::Sender<()>>)> {
        let mut notes = self.notes.lock();
        if notes.phase != Phase::Ready || self.control.is_stopping() {
            return None;
        }
        notes.round.take_if(|(began, round)| {
            began.elapsed() >= if round.is_closed() { FRESH_FOR } else { PATIENCE }
        });
        let Notes { round, checkers, .. } = &mut *notes;
        let round = round.get_or_insert_with(|| {
            let (round, part) = watch::channel(());
            checkers.retain(|checker| !checker.is_closed());
            // One that is full is still busy with an earlier round.
            checkers.iter().for_each(|checker| drop(checker.try_send(part.clone())));
            (Instant::now(), Arc::new(round))
        });
        Some(round.clone())
    }

    pub(crate) fn snapshot(&self, plan: &Plan) -> Health {
        let notes = self.notes.lock();
        let fields = plan
            .fields()
            .filter(|(_, node)| !matches!(node.role, Role::Input | Role::PerRequest))
            .map(|(id, node)| (node.path.clone(), notes.statuses[id]));
        // The supervisor may not have had its turn since the stop was asked for.
        let is_late = notes.phase == Phase::Ready && self.control.is_stopping();
        Health {
            phase: if is_late { Phase::Draining } else { notes.phase },
            fields: fields.collect(),
        }
    }
}
