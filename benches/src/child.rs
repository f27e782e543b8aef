//! A server in a process of its own: this same program, told to run one of its `CHILDREN`.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{self, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;

pub const FLAG: &str = "--child";

pub type Main = fn(&[String]) -> Result<()>;

/// Killed when dropped.
pub struct Child {
    process: process::Child,
    pub address: SocketAddr,
}

/// What a child calls once it listens.
pub fn announce(address: SocketAddr) {
    println!("{address}");
}

impl Child {
    /// Waits until the child listens. The first argument is its name.
    pub fn start(arguments: &[&str]) -> Result<Self> {
        Self::start_as(&mut Command::new(std::env::current_exe()?), arguments)
    }

    /// The same, where `command` runs this program in some special way.
    pub fn start_as(command: &mut Command, arguments: &[&str]) -> Result<Self> {
        let mut process = command.arg(FLAG).args(arguments).stdout(Stdio::piped()).spawn()?;
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().context("no stdout")?).read_line(&mut line)?;
        let address =
            line.trim().parse().with_context(|| format!("{arguments:?} did not listen"))?;
        Ok(Self { process, address })
    }

    /// Sends SIGTERM, and gives the moment at which it did.
    pub fn terminate(&self) -> Result<Instant> {
        let sent = Instant::now();
        kill(self.id()?, Signal::SIGTERM)?;
        Ok(sent)
    }

    /// The moment at which it exited, which it must do cleanly.
    pub fn exited(&mut self) -> Result<Instant> {
        let status = self.process.wait()?;
        ensure!(status.success(), "the child ended with {status}");
        Ok(Instant::now())
    }

    pub fn resident_bytes(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
        Ok(line.context("no VmRSS")?.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0)
    }

    /// Its processor time so far.
    pub fn cpu_seconds(&self) -> Result<f64> {
        Ok(Duration::from(clock_getcpuclockid(self.id()?)?.now()?).as_secs_f64())
    }

    fn id(&self) -> Result<Pid> {
        Ok(Pid::from_raw(self.process.id().try_into()?))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
