use std::process::Stdio;

use tempfile::TempDir;
use tokio::process::{Child, Command};

/// A server that a test can kill and start again, in a directory that outlives both.
pub struct Daemon {
    child: Option<Child>,
    command: Command,
    _directory: TempDir,
}

impl Daemon {
    pub fn new(command_line: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let mut words = command_line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(&directory).kill_on_drop(true);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        Self { child: None, command, _directory: directory }
    }

    pub fn start(&mut self) {
        let child = self.command.spawn();
        let command = self.command.as_std();
        self.child = Some(child.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")));
    }

    pub async fn kill(&mut self) {
        self.child.take().unwrap().kill().await.unwrap();
    }
}
