//! The watchdog, in programs that block their runtime until the test lets them go on.

use std::io::{self, PipeWriter, Write};
use std::process::{Command, ExitCode};

use lifespan::{Error, lifespan};
use lifespan_tests::PATIENCE;
use lifespan_tests::process::Process;

use crate::program::{program, run, run_with};
use crate::{fail, ms, work};

fn block_until_told() {
    println!("blocking");
    io::stdin().read_line(&mut String::new()).unwrap();
}

fn start(mut command: Command) -> (Process, PipeWriter) {
    let (stdin, go_on) = io::pipe().unwrap();
    command.stdin(stdin);
    (Process::start(command), go_on)
}

#[lifespan]
struct Blocks {
    #[resource(acquire = block_until_told(), release = block_until_told())]
    model: (),
}

#[tokio::test]
async fn a_stall_is_reported_while_it_lasts_with_the_step_that_may_be_its_cause() {
    #[lifespan::main(flavor = "current_thread")]
    async fn main() -> Result<(), Error> {
        Blocks::builder().watchdog(ms(50)).stop_timeout(PATIENCE).serve(()).await
    }
    let (mut process, mut go_on) = start(program(main));
    let report = process.wait_for(", while acquiring model; ").await;
    assert!(report.starts_with("lifespan: the runtime has stalled: no task has run for "));

    writeln!(go_on).unwrap();
    process.wait_for("lifespan: the runtime is running again after ").await;
    drop(go_on);
    process.terminate();
    process.exit().await.code(0);
}

#[tokio::test]
async fn an_operator_can_switch_it_on_and_it_watches_the_stop_too() {
    #[lifespan::main(worker_threads = 1)]
    async fn main() -> Result<(), Error> {
        tracing_subscriber::fmt().init();
        Blocks::builder().stop_timeout(PATIENCE).scope(async |_| ()).await
    }
    let mut command = program(main);
    command.env("LIFESPAN_WATCHDOG", " 50 MS");
    let (mut process, mut go_on) = start(command);
    writeln!(go_on).unwrap();
    let report = process.wait_for("phase=releasing").await;
    assert!(report.contains("ERROR lifespan: the runtime has stalled"), "{report}");
    drop(go_on);
    assert_eq!(process.exit().await.code(0).output.stderr(), "");
}

#[tokio::test]
async fn it_is_silent_unless_asked_for() {
    #[lifespan]
    struct App {
        #[resource(acquire = std::thread::sleep(ms(300)))]
        model: (),
    }
    #[lifespan::main(flavor = "current_thread")]
    async fn main() -> Result<(), Error> {
        let mut builder = App::builder();
        if std::env::var_os("LIFESPAN_WATCHDOG").is_some() {
            builder = builder.watchdog(ms(1));
        }
        builder.scope(async |_| ()).await
    }
    run(main).await.code(0).never_said("runtime");
    for off in ["0", " Off", "false"] {
        run_with(main, &[("LIFESPAN_WATCHDOG", off)]).await.code(0).never_said("runtime");
    }
    run_with(main, &[("LIFESPAN_WATCHDOG", "true")]).await.code(0).reported(&["has stalled"]);
}

#[tokio::test]
async fn a_runtime_that_only_waits_has_not_stalled() {
    #[lifespan]
    struct App {
        #[resource(acquire = work(3000).await)]
        db: (),
    }
    #[lifespan::main(flavor = "current_thread")]
    async fn main() -> Result<(), Error> {
        App::builder().watchdog(ms(2500)).scope(async |_| ()).await
    }
    run(main).await.code(0).never_said("runtime");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn its_thread_ends_with_the_lifespan_however_that_ends() {
    async fn until_watchdogs_are(count: usize) {
        let is_watchdog = |thread: &std::fs::DirEntry| {
            std::fs::read_to_string(thread.path().join("comm"))
                .is_ok_and(|name| name.trim() == "lifespan-watch")
        };
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().flatten();
        while threads().filter(is_watchdog).count() != count {
            work(5).await;
        }
    }

    #[lifespan]
    struct App {
        #[input]
        fails: bool,
        #[hook(on_startup = { until_watchdogs_are(1).await; if *fails { fail("refused")? } })]
        step: (),
    }
    fn main() -> ExitCode {
        let start = |fails| App::builder(fails).watchdog(PATIENCE).start();
        let runtime = || tokio::runtime::Runtime::new().unwrap();
        let running = runtime().block_on(async {
            start(false).await.unwrap().shutdown().await.unwrap();
            until_watchdogs_are(0).await;
            start(true).await.unwrap_err();
            until_watchdogs_are(0).await;
            drop(start(false).await.unwrap());
            until_watchdogs_are(0).await;
            start(false).await.unwrap()
        });
        // The last one's runtime has ended under it.
        runtime().block_on(until_watchdogs_are(0));
        drop(running);
        ExitCode::SUCCESS
    }
    run(main).await.code(0).never_said("stalled");
}
