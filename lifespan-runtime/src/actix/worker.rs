//! A thread with its own runtime and its own copy of the app.
//!
//! actix-server's workers would end their runtimes with the last request, and nothing waits for
//! their threads. These drop the app then, but keep the runtime until the releases are over: a
//! socket that a handler opened for a pool works only as long as that runtime does.

use std::rc::Rc;
use std::{io, thread};

use actix_web::dev::AppConfig;
use actix_web::rt::System;
use tokio::runtime;
use tokio::sync::{mpsc, oneshot};

use super::app::Build;
use super::connection::Http;
use super::respond::Site;
use super::server::Options;
use crate::base::tracker::Label;
use crate::http::connection::Peer;
use crate::http::connection::{Lost, Migrating, Socket};
use crate::report::{Action, BoxError};
use crate::server::ServerContext;
use crate::step::caught;

type Queued = (Migrating, Peer);

/// Dropping it lets the worker finish with the connections that it has been given.
pub(super) struct Worker(mpsc::UnboundedSender<Queued>);

/// The connections that a worker has yet to take. Some are left if the stop finds it blocked.
struct Queue(mpsc::UnboundedReceiver<Queued>);

impl Drop for Queue {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            let reason = format!("an actix worker ended with {} of them waiting", self.0.len());
            Lost::Queued { reason: &reason }.report();
        }
    }
}

/// What a worker's thread starts with.
struct Brief {
    build: Build,
    config: AppConfig,
    context: ServerContext,
    options: Options,
    queue: Queue,
    started: oneshot::Sender<Result<(), BoxError>>,
}

impl Worker {
    /// The future resolves once the app is built.
    pub(super) fn start(
        build: Build,
        config: AppConfig,
        context: ServerContext,
        options: Options,
    ) -> impl Future<Output = Result<Self, BoxError>> {
        let (sender, queue) = mpsc::unbounded_channel();
        let (started, has_started) = oneshot::channel();
        let brief = Brief { build, config, context, options, queue: Queue(queue), started };
        let thread = thread::Builder::new().name("lifespan-actix".into()).spawn(|| brief.run());
        async {
            thread?;
            has_started.await.map_err(|_| "an actix worker ended while it was starting")??;
            Ok(Self(sender))
        }
    }

    pub(super) fn give(&self, socket: Box<dyn Socket>, peer: Peer) {
        match socket.migrate().map(|socket| self.0.send((socket, peer))) {
            Ok(Ok(())) => {}
            Ok(Err(_)) => Lost::Queued { reason: &"an actix worker has ended" }.report(),
            Err(error) => report_lost(&error),
        }
    }
}

fn report_lost(error: &io::Error) {
    Lost::Queued { reason: &format_args!("cannot hand one to an actix worker: {error}") }.report();
}

impl Brief {
    fn run(self) {
        let runtime = match runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => runtime,
            Err(error) => return drop(self.started.send(Err(error.into()))),
        };
        System::with_tokio_rt(|| runtime).block_on(async {
            let ended = self.context.gate.ended.clone();
            // Tracked, so that the stop waits for what is still queued, and for the app's drop.
            self.context.gate.connections.clone().spawn_local(Label::default(), self.serve());
            ended.cancelled().await;
        });
    }

    async fn serve(self) {
        let Self { build, config, context, options, mut queue, started } = self;
        let built = caught(async {
            let app =
                build(config).await.map_err(|()| "a service or its data could not be made")?;
            Http::new(Site { app, context: context.clone(), options }).await
        });
        let http = match built.await {
            Ok(http) => Rc::new(http),
            Err(problem) => {
                let error = format!("cannot build the actix app: {problem}");
                return drop(started.send(Err(error.into())));
            }
        };
        let _ = started.send(Ok(()));

        let serving = caught(async {
            while let Some((socket, peer)) = queue.0.recv().await {
                http.ready().await?;
                let Ok(socket) = socket().inspect_err(report_lost) else { continue };
                let connection = http.clone().serve(socket, peer);
                context.gate.connections.spawn_local(Label::default(), connection);
            }
            Ok(())
        });
        serving.await.unwrap_or_else(|problem| {
            context.access.fields.reporter.fail(None, Action::Serve, problem)
        });
    }
}
