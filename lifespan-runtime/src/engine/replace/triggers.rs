//! `reload_every` and `reload_on`, which ask for a reload of their field alone.

use std::sync::Arc;

use tokio::time::{sleep, timeout};

use crate::base::time::LONGEST;
use crate::engine::Engine;
use crate::engine::acquire_task::AcquireTask;
use crate::engine::attempt::Failed;
use crate::engine::budget::GRACE;
use crate::engine::limit::Limit;
use crate::report::{Action, FieldId, Problem};

#[derive(Default)]
pub(in crate::engine) struct Triggers {
    /// Polls the stream as a helper, so that the stream may borrow earlier fields.
    stream: Option<AcquireTask>,
}

impl Triggers {
    /// Before the field's first acquire, so that no change can fall between the two.
    pub(in crate::engine) async fn begin(
        &mut self,
        engine: &Engine,
        id: FieldId,
    ) -> Result<(), Failed> {
        let (fields, reloads) = (&engine.fields, engine.access.reloads.clone());
        let Some(code) = fields.steps[id].reload_on else { return Ok(()) };
        let ask: Arc<dyn Fn() + Send + Sync> = Arc::new(move || reloads.ask(|it| it.add(id)));
        let task = AcquireTask::for_reload_on(fields, id, code, Box::new(ask));
        let began = Limit::of_a_step(fields).bound(self.stream.insert(task).settled()).await;
        began.and_then(|result| result).map_err(|problem| (Action::Configure, problem))
    }

    /// It never returns.
    pub(in crate::engine) async fn run(&mut self, engine: &Engine, id: FieldId) {
        let timer = async {
            let Some(every) = engine.fields.options(id).reload_every else { return };
            loop {
                sleep(every.min(LONGEST)).await;
                engine.access.reloads.ask(|request| request.add(id));
            }
        };
        let stream = async {
            let ended = AcquireTask::helper_ended(&mut self.stream).await;
            let problem =
                ended.unwrap_or_else(|| Problem::error("the stream of `reload_on` has ended"));
            if !engine.fields.reporter.control.is_stopping() {
                engine.fields.reporter.setback(
                    id,
                    Action::Helper,
                    problem,
                    "it causes no more reloads",
                );
            }
        };
        tokio::join!(timer, stream);
        std::future::pending().await
    }

    /// Drops the stream, and with it the fields that it borrows.
    pub(in crate::engine) async fn end(&mut self) {
        if let Some(task) = self.stream.take() {
            let _ = timeout(GRACE, task.cancel()).await;
        }
    }
}
