//! Binding and running servers, whatever they speak.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::budget::GRACE;
use super::limit::Limit;
use crate::base::tracker::Label;
use crate::report::{Action, Event, Problem};
use crate::server::{Listening, ServerContext, ServerControl, ServerSpec};
use crate::state::Access;
use crate::step::{caught, drop_caught};

/// Servers that open and close together.
pub(super) struct ServerGroup {
    access: Arc<Access>,
    control: ServerControl,
    unbound: VecDeque<ServerSpec>,
    binding: Option<JoinHandle<Result<Listening, Problem>>>,
    bound: Vec<Listening>,
    empty: bool,
}

impl ServerGroup {
    pub(super) fn new(
        access: &Arc<Access>,
        control: ServerControl,
        specs: Vec<ServerSpec>,
    ) -> Self {
        Self {
            access: access.clone(),
            control,
            empty: specs.is_empty(),
            unbound: specs.into(),
            binding: None,
            bound: Vec::new(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.empty
    }

    /// `None` if one failed, which has begun the stop.
    pub(super) async fn bind(&mut self) -> Option<()> {
        let (access, control) = (&self.access, &self.control);
        while let Some(spec) = self.unbound.pop_front() {
            let (fields, slot, probes) = (&access.fields, access.slot, spec.only_probes);
            let scoped = !probes && fields.plan.needs_request_scope();
            let context =
                ServerContext::new(fields.reporter.clone(), control.clone(), probes, scoped);
            let bind = caught(async move { (spec.bind)(slot, context).await });
            let task = self.binding.insert(control.connections.spawn(
                &access.runtime,
                Label::default(),
                bind,
            ));
            let limit = Limit::of_a_step(&access.fields);
            match limit.bound(task).await.and_then(|joined| joined?) {
                Ok(bound) => self.bound.push(bound),
                Err(problem) => {
                    access.fields.reporter.fail(None, Action::Serve, problem);
                    return None;
                }
            }
        }
        Some(())
    }

    pub(super) fn announce(&self) {
        for Listening { address, .. } in &self.bound {
            self.access.fields.reporter.emit(Event::Listening { address });
        }
    }

    pub(super) fn accept(&mut self) {
        let (access, control) = (&self.access, &self.control);
        for Listening { address, serve } in self.bound.drain(..) {
            let (reporter, closing) = (access.fields.reporter.clone(), control.closing.clone());
            control.connections.spawn(&access.runtime, Label::default(), async move {
                let problem = match caught(serve).await {
                    Ok(()) if closing.is_cancelled() => return,
                    Ok(()) => {
                        Problem::error(format!("the server at {address} ended before the stop"))
                    }
                    Err(problem) => problem,
                };
                reporter.fail(None, Action::Serve, problem);
            });
        }
    }

    /// Drops the servers that never got to accept. Their routers may hold handles.
    pub(super) fn abandon(&mut self) {
        self.binding.iter().for_each(JoinHandle::abort);
        let rest = (self.binding.take(), self.unbound.split_off(0), self.bound.split_off(0));
        if let Err(problem) = drop_caught(rest) {
            self.access.fields.reporter.fail(None, Action::Serve, problem);
        }
    }

    /// For probe servers, whose answers are not worth delaying the exit for.
    pub(super) async fn close(mut self) {
        let control = self.control.clone();
        self.abandon();
        control.close();
        control.cut();
        let _ = timeout(GRACE, control.connections.idle()).await;
    }
}
