//! A child process that lives exactly as long as its field.

use std::ffi::OsStr;
use std::process::Stdio;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use lifespan::{BoxError, Cx, Provider, Stop};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::{sleep, timeout};

use crate::shared::one_use::OneUse;
use crate::shared::opaque_debug;

const GRACE: Duration = Duration::from_secs(5);

/// Only the child itself can be waited for, and not the rest of its group.
const POLL_EVERY: Duration = Duration::from_millis(10);

/// One that ends this soon, as when its port is taken, has failed to start. So a reload keeps the old.
const PROBATION: Duration = Duration::from_millis(200);

/// Provides a [`Process`] that runs `program`.
///
/// ```
/// use lifespan_resources::child::{Process, process};
///
/// #[lifespan::lifespan]
/// struct App {
///     #[resource(with = process("sleep").options(|it| it.arg("600")), on_error = restart)]
///     sidecar: Process,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
/// App::builder().scope(async |app| println!("it is process {}", app.sidecar().id())).await
/// # }
/// ```
pub fn process(program: impl AsRef<OsStr>) -> ProcessProvider {
    let mut command = Command::new(program);
    // A background process group that reads the terminal is suspended.
    command.stdin(Stdio::null());
    ProcessProvider { command: OneUse::new(command), grace: GRACE }
}

/// A child process; see [`process`] for an example.
///
/// - It has a process group of its own, so Ctrl-C does not end it before the requests that use it.
///   Under systemd, set `KillMode=mixed` for the same reason.
/// - If it exits, the value is lost: the service stops or, with `on_error`, starts another.
/// - At the release its group gets SIGTERM, and after a wait SIGKILL. If the child itself needs the
///   SIGKILL, the release fails.
///
/// It outlives a service that is itself ended by SIGKILL.
#[must_use]
pub struct ProcessProvider {
    command: OneUse<Command>,
    grace: Duration,
}

opaque_debug!(ProcessProvider);

impl ProcessProvider {
    /// Changes the command: its arguments, environment, folder and pipes. Its stdin is null.
    pub fn options(self, change: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        let command = self.command.map(|mut command| {
            change(&mut command);
            command
        });
        Self { command, ..self }
    }

    /// The time between SIGTERM and SIGKILL. The default is 5 s.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }
}

impl Provider for ProcessProvider {
    type Value = Process;

    async fn acquire(&self, cx: &Cx<'static>) -> Result<Process, BoxError> {
        let mut command = self.command.take()?;
        // Errors leave out the arguments, which may hold a password.
        let program = command.as_std().get_program().display().to_string();
        let child = command.process_group(0).kill_on_drop(true).spawn();
        let mut child = child.map_err(|error| format!("cannot run {program}: {error}"))?;
        let id = child.id().expect("a child has an id until it is waited for");
        let process = Process {
            id,
            stdin: Mutex::new(child.stdin.take()),
            stdout: Mutex::new(child.stdout.take()),
            stderr: Mutex::new(child.stderr.take()),
        };
        let mut group = Group { id: Pid::from_raw(id.cast_signed()), leader: child, program };
        if let Ok(end) = timeout(PROBATION, group.ended()).await {
            return Err(end);
        }
        cx.spawn(group.supervise(cx.stop(), self.grace));
        Ok(process)
    }
}

/// A running child; see [`process`] for an example.
#[derive(Debug)]
pub struct Process {
    id: u32,
    stdin: Mutex<Option<ChildStdin>>,
    stdout: Mutex<Option<ChildStdout>>,
    stderr: Mutex<Option<ChildStderr>>,
}

impl Process {
    /// The id of the process, and of its group.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Gives the pipe once, if the command has `stdin(Stdio::piped())`.
    pub fn take_stdin(&self) -> Option<ChildStdin> {
        take(&self.stdin)
    }

    /// Gives the pipe once, if the command has `stdout(Stdio::piped())`.
    pub fn take_stdout(&self) -> Option<ChildStdout> {
        take(&self.stdout)
    }

    /// Gives the pipe once, if the command has `stderr(Stdio::piped())`.
    pub fn take_stderr(&self) -> Option<ChildStderr> {
        take(&self.stderr)
    }
}

fn take<T>(pipe: &Mutex<Option<T>>) -> Option<T> {
    pipe.lock().unwrap_or_else(PoisonError::into_inner).take()
}

/// Dropping it kills what is left of the group, so that also happens when the stop runs out of time.
struct Group {
    id: Pid,
    leader: Child,
    program: String,
}

impl Group {
    async fn ended(&mut self) -> BoxError {
        match self.leader.wait().await {
            Ok(status) => format!("{} has ended, with {status}", self.program).into(),
            Err(error) => error.into(),
        }
    }

    async fn supervise(mut self, stop: Stop, grace: Duration) -> Result<(), BoxError> {
        tokio::select! {
            biased;
            () = &stop => {}
            end = self.ended() => return Err(end),
        }
        let _ = killpg(self.id, Signal::SIGTERM);
        // A suspended process would not see the SIGTERM.
        let _ = killpg(self.id, Signal::SIGCONT);
        let _ = timeout(grace, self.emptied()).await;
        if self.leader.try_wait()?.is_some() {
            return Ok(());
        }
        let _ = killpg(self.id, Signal::SIGKILL);
        self.leader.kill().await?;
        Err(format!("{} did not end within {grace:?} of SIGTERM, and was killed", self.program)
            .into())
    }

    /// A shell ends at once, while the program that it started may still need its time.
    async fn emptied(&mut self) {
        let _ = self.leader.wait().await;
        while killpg(self.id, None).is_ok() {
            sleep(POLL_EVERY).await;
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = killpg(self.id, Signal::SIGKILL);
    }
}
