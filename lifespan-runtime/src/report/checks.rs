//! Rounds of checks. Everyone who asks for the health at about the same time shares one.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout_at};

use crate::base::sync::Mutex;

/// The results of a round serve every probe that comes this soon after it began.
const FRESH_FOR: Duration = Duration::from_millis(500);

/// How long a probe waits for a round. Kubernetes gives it 1 s by default. A check that takes longer
/// goes on, and until it ends its field has the status of the last one.
const PATIENCE: Duration = Duration::from_millis(750);

/// Each field drops its clone when it has run its check. The round is over when all are dropped.
pub(crate) type Participation = watch::Receiver<()>;

#[derive(Default)]
pub(crate) struct CheckRounds {
    fields: Mutex<Vec<mpsc::Sender<Participation>>>,
    latest: Mutex<Option<(Instant, Arc<watch::Sender<()>>)>>,
}

impl CheckRounds {
    /// Makes the caller part of every later round.
    pub(crate) fn join(&self) -> mpsc::Receiver<Participation> {
        let (sender, rounds) = mpsc::channel(1);
        let mut fields = self.fields.lock();
        fields.retain(|field| !field.is_closed());
        fields.push(sender);
        rounds
    }

    /// Waits for the current round, or begins one. The fields run and bound the checks, so a prober
    /// that gives up cancels nothing.
    pub(super) async fn run(&self) {
        let (began, round) = self.current();
        let _ = timeout_at(began + PATIENCE, round.closed()).await;
    }

    fn current(&self) -> (Instant, Arc<watch::Sender<()>>) {
        let mut latest = self.latest.lock();
        latest.take_if(|(began, round)| {
            began.elapsed() >= if round.is_closed() { FRESH_FOR } else { PATIENCE }
        });
        let begin = || {
            let (round, part) = watch::channel(());
            // A channel that is full belongs to a field that is still busy with an earlier round.
            self.fields.lock().iter().for_each(|field| drop(field.try_send(part.clone())));
            (Instant::now(), Arc::new(round))
        };
        latest.get_or_insert_with(begin).clone()
    }
}
