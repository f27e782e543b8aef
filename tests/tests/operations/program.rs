//! Gives a test's program a process of its own: its own stderr, subscriber and environment.

use std::process::{self, Command, ExitCode};
use std::{env, thread};

use lifespan_tests::process::{Exit, Process, command};

const IS_THE_PROGRAM: &str = "OPERATIONS_TEST_IS_THE_PROGRAM";

/// A command that runs the calling test again. There, this call runs `main` and exits.
pub fn program(main: fn() -> ExitCode) -> Command {
    if env::var_os(IS_THE_PROGRAM).is_some() {
        let code = thread::spawn(main).join().unwrap_or(ExitCode::from(101));
        process::exit((0..=255).find(|number| ExitCode::from(*number) == code).unwrap().into());
    }
    let mut command = command(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture", "--quiet"]);
    command.env(IS_THE_PROGRAM, "1").env_remove("WATCHDOG_USEC").env_remove("WATCHDOG_PID");
    command
}

pub async fn run(main: fn() -> ExitCode) -> Exit {
    run_with(main, &[]).await
}

pub async fn run_with(main: fn() -> ExitCode, variables: &[(&str, &str)]) -> Exit {
    let mut command = program(main);
    command.envs(variables.iter().copied());
    Process::start(command).exit().await
}
