//! Binding and running servers, whatever they speak.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::budget::{GRACE, Limit};
use crate::Action;
use crate::call::{caught, drop_caught};
use crate::error::Fault;
use crate::journal::log;
use crate::run::Run;
use crate::server::{Bound, Gate, ServerContext, ServerSpec};
use crate::settings::RAISE_STEP_TIMEOUT;
use crate::tracker::Label;

/// Servers that open and close together.
pub(super) struct Group {
    context: ServerContext,
    unbound: VecDeque<ServerSpec>,
    binding: Option<JoinHandle<Result<Bound, Fault>>>,
    bound: Vec<Bound>,
    empty: bool,
}

impl Group {
    pub(super) fn new(run: &Arc<Run>, gate: Gate, specs: Vec<ServerSpec>) -> Self {
        let context = ServerContext { run: run.clone(), gate };
        Self {
            context,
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
        let ServerContext { run, gate } = &self.context;
        while let Some(spec) = self.unbound.pop_front() {
            let context = self.context.clone();
            let bind = caught(async move { (spec.bind)(context).await });
            let task =
                self.binding.insert(gate.connections.spawn(&run.runtime, Label::default(), bind));
            let limit = Limit::new(run.settings.step_timeout(), RAISE_STEP_TIMEOUT);
            match limit.bound(task).await.and_then(|joined| joined?) {
                Ok(bound) => self.bound.push(bound),
                Err(fault) => {
                    run.fail(None, Action::Serve, fault);
                    return None;
                }
            }
        }
        Some(())
    }

    pub(super) fn accept(&mut self) {
        let ServerContext { run, gate } = &self.context;
        for Bound { address, serve } in self.bound.drain(..) {
            log!(info, %address, "listening");
            let context = self.context.clone();
            gate.connections.spawn(&run.runtime, Label::default(), async move {
                let fault = match caught(serve).await {
                    Ok(()) if context.gate.closing.is_cancelled() => return,
                    Ok(()) => {
                        Fault::error(format!("the server at {address} ended before the stop"))
                    }
                    Err(fault) => fault,
                };
                context.run.fail(None, Action::Serve, fault);
            });
        }
    }

    /// Drops the servers that never got to accept. Their routers may hold handles.
    pub(super) fn abandon(&mut self) {
        self.binding.iter().for_each(JoinHandle::abort);
        let rest = (self.binding.take(), self.unbound.split_off(0), self.bound.split_off(0));
        if let Err(fault) = drop_caught(rest) {
            self.context.run.fail(None, Action::Serve, fault);
        }
    }

    /// For probe servers, whose answers are not worth delaying the exit for.
    pub(super) async fn close(mut self) {
        let gate = self.context.gate.clone();
        self.abandon();
        gate.close();
        gate.cut();
        let _ = timeout(GRACE, gate.connections.idle()).await;
    }
}
