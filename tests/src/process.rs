//! Runs a program, sends it real signals, and reads what it says.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, PipeReader};
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::{env, fmt, thread};

pub use nix::sys::signal::Signal;
use nix::unistd::Pid;
use tokio::process::Child;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::PATIENCE;

const PLATFORM_VARIABLES: [&str; 9] = [
    "KUBERNETES_SERVICE_HOST",
    "FLY_APP_NAME",
    "NOMAD_ALLOC_ID",
    "K_SERVICE",
    "CLOUD_RUN_JOB",
    "CLOUD_RUN_WORKER_POOL",
    "ECS_CONTAINER_METADATA_URI_V4",
    "ECS_CONTAINER_METADATA_URI",
    "INVOCATION_ID",
];

/// A command that inherits none of the variables that change how a lifespan runs.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    let ours = env::vars_os().map(|(name, _)| name);
    for name in ours.filter(|name| name.as_encoded_bytes().starts_with(b"LIFESPAN_")) {
        command.env_remove(name);
    }
    for name in
        PLATFORM_VARIABLES.into_iter().chain(["NOTIFY_SOCKET", "RUST_LOG", "RUST_BACKTRACE"])
    {
        command.env_remove(name);
    }
    command.env("NO_COLOR", "1").stdin(Stdio::null());
    command
}

/// A command that passes `socket` to `program` as systemd does: as descriptor 3, with `LISTEN_FDS`
/// and `LISTEN_PID`. The shell runs `prelude` just before the program takes its place.
pub fn activated(program: impl AsRef<OsStr>, socket: impl AsFd, prelude: &str) -> Command {
    let script = format!(
        "exec 3<&0 </dev/null; export LISTEN_FDS=1 LISTEN_PID=$$\n{prelude}\nexec \"$0\" \"$@\""
    );
    let mut command = command("sh");
    command.arg("-c").arg(script).arg(program).stdin(socket.as_fd().try_clone_to_owned().unwrap());
    command
}

/// A running program, which is killed when this is dropped. A test that fails shows its output.
pub struct Process {
    child: Child,
    output: watch::Receiver<Output>,
}

impl Process {
    /// Starts `command`, and captures its stdout and stderr.
    pub fn start(mut command: Command) -> Self {
        let (stdout, stderr) = (io::pipe().unwrap(), io::pipe().unwrap());
        command.stdout(stdout.1).stderr(stderr.1);
        let (lines, output) = watch::channel(Output::default());
        capture(stdout.0, false, lines.clone());
        capture(stderr.0, true, lines);
        Self { child: spawn(command), output }
    }

    /// Starts `command` with the stdout and stderr that it was given.
    pub fn start_unheard(command: Command) -> Self {
        Self { child: spawn(command), output: watch::channel(Output::default()).1 }
    }

    pub fn id(&self) -> u32 {
        self.child.id().expect("the process has exited")
    }

    pub fn signal(&self, signal: Signal) {
        nix::sys::signal::kill(Pid::from_raw(self.id().cast_signed()), signal).unwrap();
    }

    /// Sends a signal late enough not to count as a duplicate of one that has just been seen to act.
    pub async fn signal_again(&self, signal: Signal) {
        tokio::time::sleep(std::time::Duration::from_millis(150)).await;
        self.signal(signal);
    }

    /// Sends SIGTERM.
    pub fn terminate(&self) {
        self.signal(Signal::SIGTERM);
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// What it has said so far.
    pub fn output(&self) -> Output {
        self.output.borrow().clone()
    }

    /// The first line, on either stream, that contains `text`.
    pub async fn wait_for(&self, text: &str) -> String {
        self.wait_for_lines(text, 1).await.remove(0)
    }

    /// The first `count` lines that contain `text`.
    pub async fn wait_for_lines(&self, text: &str, count: usize) -> Vec<String> {
        let mut output = self.output.clone();
        let said = output.wait_for(|output| output.lines_with(text).count() >= count);
        match timeout(PATIENCE, said).await {
            Ok(Ok(output)) => output.lines_with(text).take(count).map(str::to_owned).collect(),
            Ok(Err(_)) => panic!("the process ended before {count} line(s) said {text:?}"),
            Err(_) => panic!("no {count} line(s) said {text:?} in {PATIENCE:?}"),
        }
    }

    /// The address in the log's first `listening` line.
    pub async fn address(&self) -> SocketAddr {
        self.addresses::<1>().await[0]
    }

    /// The addresses in the log's first `N` `listening` lines.
    pub async fn addresses<const N: usize>(&self) -> [SocketAddr; N] {
        let lines = self.wait_for_lines("listening", N).await;
        std::array::from_fn(|index| {
            let address = lines[index].split([' ', '=', '/']).find_map(|word| word.parse().ok());
            address.unwrap_or_else(|| panic!("no address in {:?}", lines[index]))
        })
    }

    /// Waits until it has exited and its streams have closed.
    pub async fn exit(&mut self) -> Exit {
        let exit = async {
            let status = self.child.wait().await.unwrap();
            while self.output.changed().await.is_ok() {}
            status
        };
        let status = timeout(PATIENCE, exit).await.expect("the process did not exit");
        Exit { status, output: self.output() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("The process said:\n{}", self.output());
        }
    }
}

fn spawn(command: Command) -> Child {
    let program = command.get_program().to_owned();
    let child = tokio::process::Command::from(command).kill_on_drop(true).spawn();
    child.unwrap_or_else(|error| panic!("cannot start {program:?}: {error}"))
}

/// On a thread, so that the process never waits for a test's runtime.
fn capture(stream: PipeReader, is_stderr: bool, output: watch::Sender<Output>) {
    thread::spawn(move || {
        for line in BufReader::new(stream).split(b'\n').map_while(Result::ok) {
            let text = String::from_utf8_lossy(&line).into_owned();
            output.send_modify(|output| output.0.push(Line { text, is_stderr }));
        }
    });
}

/// The lines of both streams. Only those of one stream are sure to be in order.
#[derive(Clone, Default)]
pub struct Output(Vec<Line>);

#[derive(Clone)]
struct Line {
    text: String,
    is_stderr: bool,
}

impl Output {
    pub fn lines_with<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().map(|line| &*line.text).filter(move |line| line.contains(text))
    }

    pub fn has(&self, text: &str) -> bool {
        self.lines_with(text).next().is_some()
    }

    pub fn stdout(&self) -> String {
        self.stream(false)
    }

    pub fn stderr(&self) -> String {
        self.stream(true)
    }

    fn stream(&self, is_stderr: bool) -> String {
        let lines = self.0.iter().filter(|line| line.is_stderr == is_stderr);
        lines.flat_map(|line| [&line.text, "\n"]).collect()
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |line: &Line| if line.is_stderr { "err" } else { "out" };
        self.0.iter().try_for_each(|line| writeln!(f, "{}| {}", name(line), line.text))
    }
}

/// How a process ended. The assertions chain.
pub struct Exit {
    pub status: ExitStatus,
    pub output: Output,
}

impl Exit {
    #[track_caller]
    pub fn code(&self, code: i32) -> &Self {
        assert_eq!(self.status.code(), Some(code), "it ended with {}", self.status);
        self
    }

    #[track_caller]
    pub fn killed_by(&self, signal: Signal) -> &Self {
        assert_eq!(self.status.signal(), Some(signal as i32), "it ended with {}", self.status);
        self
    }

    /// Stdout has these texts in this order, with anything between them.
    #[track_caller]
    pub fn logged(&self, texts: &[&str]) -> &Self {
        assert_in_order("stdout", &self.output.stdout(), texts);
        self
    }

    /// The same for stderr.
    #[track_caller]
    pub fn reported(&self, texts: &[&str]) -> &Self {
        assert_in_order("stderr", &self.output.stderr(), texts);
        self
    }

    #[track_caller]
    pub fn never_said(&self, text: &str) -> &Self {
        assert!(!self.output.has(text), "it said {text:?}");
        self
    }
}

#[track_caller]
fn assert_in_order(stream: &str, mut rest: &str, texts: &[&str]) {
    for (index, text) in texts.iter().enumerate() {
        let Some((_, after)) = rest.split_once(text) else {
            panic!("{stream} does not have {text:?} after {:?}", &texts[..index]);
        };
        rest = after;
    }
}
