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
use super::connection::HttpServices;
use super::respond::WorkerApp;
use super::settings::ActixSettings;
use crate::http::settings::ConnectionSettings;
use crate::report::BoxError;
use crate::server::{Migrating, Peer, ServerContext, Socket};
use crate::step::caught;

type Queued = (Migrating, Peer);

/// Dropping it lets the worker finish with the connections that it has been given.
pub(super) struct ActixWorker {
    queue: mpsc::UnboundedSender<Queued>,
    context: ServerContext,
}

/// The connections that a worker has yet to take. Some are left if the stop finds it blocked.
struct WaitingConnections(mpsc::UnboundedReceiver<Queued>, ServerContext);

impl Drop for WaitingConnections {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            let reason = format!("an actix worker ended with {} of them waiting", self.0.len());
            self.1.connections_dropped(reason);
        }
    }
}

/// What a worker's thread starts with.
struct WorkerThread {
    build: Build,
    config: AppConfig,
    context: ServerContext,
    settings: ConnectionSettings,
    actix: ActixSettings,
    queue: WaitingConnections,
    started: oneshot::Sender<Result<(), BoxError>>,
}

impl ActixWorker {
    /// The future resolves once the app is built.
    pub(super) fn start(
        build: Build,
        config: AppConfig,
        context: ServerContext,
        settings: ConnectionSettings,
        actix: ActixSettings,
    ) -> impl Future<Output = Result<Self, BoxError>> {
        let (sender, queue) = mpsc::unbounded_channel();
        let (started, has_started) = oneshot::channel();
        let queue = WaitingConnections(queue, context.clone());
        let worker = WorkerThread {
            build,
            config,
            context: context.clone(),
            settings,
            actix,
            queue,
            started,
        };
        let thread = thread::Builder::new().name("lifespan-actix".into()).spawn(|| worker.run());
        async {
            thread?;
            has_started.await.map_err(|_| "an actix worker ended while it was starting")??;
            Ok(Self { queue: sender, context })
        }
    }

    pub(super) fn give(&self, socket: Box<dyn Socket>, peer: Peer) {
        match socket.migrate().map(|socket| self.queue.send((socket, peer)).is_ok()) {
            Ok(true) => {}
            Ok(false) => self.context.connections_dropped("an actix worker has ended"),
            Err(error) => report_lost(&self.context, &error),
        }
    }
}

fn report_lost(context: &ServerContext, error: &io::Error) {
    context.connections_dropped(format_args!("cannot hand one to an actix worker: {error}"));
}

impl WorkerThread {
    fn run(self) {
        let mut runtime = runtime::Builder::new_current_thread();
        runtime.max_blocking_threads(self.actix.blocking_threads_per_worker());
        let runtime = match runtime.enable_all().build() {
            Ok(runtime) => runtime,
            Err(error) => return drop(self.started.send(Err(error.into()))),
        };
        System::with_tokio_rt(|| runtime).block_on(async {
            let ended = self.context.ended();
            // Tracked, so that the stop waits for what is still queued, and for the app's drop.
            self.context.clone().spawn_local(self.serve());
            ended.await;
        });
    }

    async fn serve(self) {
        let Self { build, config, context, settings, actix, mut queue, started } = self;
        let built = caught(async {
            let service =
                build(config).await.map_err(|()| "a service or its data could not be made")?;
            HttpServices::new(WorkerApp { service, context: context.clone(), settings }, &actix)
                .await
        });
        let http = match built.await {
            Ok(http) => Rc::new(http),
            Err(problem) => {
                let error = format!("cannot build the actix app: {problem}");
                return drop(started.send(Err(error.into())));
            }
        };
        let _ = started.send(Ok(()));

        let serving = context.supervise(async {
            while let Some((socket, peer)) = queue.0.recv().await {
                http.ready().await?;
                let Ok(socket) = socket().inspect_err(|error| report_lost(&context, error)) else {
                    continue;
                };
                let connection = http.clone().serve(socket, peer);
                context.spawn_local(connection);
            }
            Ok(())
        });
        serving.await;
    }
}
