//! Gives a generated builder the methods of [`Builder`](super::Builder), which is its field `0`.

#[doc(hidden)]
#[macro_export]
macro_rules! __builder_methods {
    ($vis:vis, $state:ty) => {
        /// Bounds each step that has no `timeout` of its own. The default is 60 s.
        $vis fn step_timeout(self, timeout: ::core::time::Duration) -> Self {
            Self(self.0.step_timeout(timeout))
        }

        /// Bounds the whole stop. The default is 25 s, or less where the platform kills sooner.
        $vis fn stop_timeout(self, timeout: ::core::time::Duration) -> Self {
            Self(self.0.stop_timeout(timeout))
        }

        /// How long servers go on accepting after readiness has turned to 503.
        $vis fn drain_delay(self, delay: ::core::time::Duration) -> Self {
            Self(self.0.drain_delay(delay))
        }

        /// Stops when `trigger` resolves, and installs no signal handlers.
        $vis fn stop_on(
            self,
            trigger: impl ::core::future::Future + ::core::marker::Send + 'static,
        ) -> Self {
            Self(self.0.stop_on(trigger))
        }

        /// Calls `listen` with each event of the run.
        $vis fn on_event(
            self,
            listen: impl ::core::ops::FnMut($crate::Event<'_>) + ::core::marker::Send + 'static,
        ) -> Self {
            Self(self.0.on_event(listen))
        }

        /// Calls `report` with the timelines of the start, of reloads and of the stop.
        $vis fn on_timeline(
            self,
            report: impl ::core::ops::FnMut($crate::Timeline) + ::core::marker::Send + 'static,
        ) -> Self {
            Self(self.0.on_timeline(report))
        }

        /// Logs an error whenever the runtime runs no task for `limit`.
        $vis fn watchdog(self, limit: ::core::time::Duration) -> Self {
            Self(self.0.watchdog(limit))
        }

        /// Starts no task.
        $vis fn without_tasks(self) -> Self {
            Self(self.0.without_tasks())
        }

        /// Sets what schedules take for the time of day, for a test.
        $vis fn wall_clock(self, clock: $crate::WallClock) -> Self {
            Self(self.0.wall_clock(clock))
        }

        /// Runs a service until a signal, a failure or a requested stop.
        ///
        /// # Errors
        ///
        /// If anything fails between the first acquire and the last release.
        $vis async fn serve(
            self,
            servers: impl $crate::Servers<$state>,
        ) -> ::core::result::Result<(), $crate::Error> {
            self.0.serve(servers).await
        }

        /// Runs a job: starts, calls `body`, stops, and gives the body's value.
        ///
        /// # Errors
        ///
        /// If anything fails, or a signal cancels the body.
        $vis async fn run<BodyOutput: ::core::fmt::Debug>(
            self,
            body: impl ::core::ops::AsyncFnOnce($crate::Handle<'_, $state>) -> BodyOutput,
        ) -> ::core::result::Result<BodyOutput, $crate::Error> {
            self.0.run(body).await
        }

        /// Like `run` without signal handlers, for a test or for embedding.
        ///
        /// # Errors
        ///
        /// If anything fails between the first acquire and the last release.
        $vis async fn scope<BodyOutput: ::core::fmt::Debug>(
            self,
            body: impl ::core::ops::AsyncFnOnce($crate::Handle<'_, $state>) -> BodyOutput,
        ) -> ::core::result::Result<BodyOutput, $crate::Error> {
            self.0.scope(body).await
        }

        /// Starts, and leaves the stop to the caller.
        ///
        /// # Errors
        ///
        /// If a step fails. What was up has then been released.
        $vis async fn start(self) -> ::core::result::Result<$crate::Running<$state>, $crate::Error> {
            self.0.start().await
        }
    };
}
