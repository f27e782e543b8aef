//! Says what a slow stop is waiting for, before it comes to the releases.

use tokio::time::{Instant, sleep};

use crate::journal::{SLOW, log};
use crate::plan::Role;
use crate::run::Run;
use crate::{Phase, Status};

pub(super) async fn explain(run: &Run) {
    run.control.stopping.cancelled().await;
    let began = Instant::now();
    loop {
        sleep(SLOW).await;
        if run.board.phase() == Phase::Stopping {
            let seconds = began.elapsed().as_secs();
            log!(warn, waiting_for = waiting_for(run), "still stopping after {seconds}s");
        }
    }
}

fn waiting_for(run: &Run) -> String {
    let requests = [&*run.gate.connections, &run.requests.spawned];
    if requests.iter().any(|tracker| tracker.is_busy()) {
        return "requests".to_owned();
    }
    let is_running = |id| matches!(run.board.status(id), Status::Up | Status::Degraded);
    let tasks =
        run.plan.iter().filter(|(id, node)| matches!(node.role, Role::Task) && is_running(*id));
    let tasks: Vec<_> = tasks.map(|(_, node)| node.path.as_str()).collect();
    if tasks.is_empty() { "handles".to_owned() } else { tasks.join(", ") }
}
