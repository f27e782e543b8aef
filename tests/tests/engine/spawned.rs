//! Work that a handle spawns: its failures, its span, and its end with a run that failed.

use std::future::pending;
use std::sync::{Arc, Mutex};

use lifespan::{BoxError, Handle, Link, Task, lifespan};
use tracing::Instrument;

use crate::script::Act::*;
use crate::script::{STOP_TIMEOUT, Script, failures, up_and_down};

#[lifespan]
struct App {
    #[input]
    s: Script,
    #[resource(acquire = (), release = s.step("-db").await?)]
    db: (),
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// The warnings and errors that are logged on this thread during `work`.
pub async fn logged(work: impl Future) -> Vec<String> {
    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt().with_ansi(false).with_writer(move || writer.clone());
    let _default = tracing::subscriber::set_default(subscriber.finish());
    work.await;
    let text = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    text.lines().filter(|line| !line.contains(" INFO ")).map(str::to_owned).collect()
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_nobody_awaits_is_logged_with_its_call_site_and_span() {
    let body = async |app: Handle<'_, App>| {
        Handle::spawn(&app, async |_| Err::<u8, _>(anyhow::anyhow!("no such mailbox")));
        Handle::spawn(&app, async |_| std::panic::resume_unwind(Box::new("blew up")));
        Handle::spawn(&app, async |_| Ok::<_, BoxError>("Err(not one)"));
        let awaited = Handle::spawn(&app, async |_| Err::<(), _>("wrong password"));
        assert_eq!(awaited.await.unwrap(), Err("wrong password"));

        let blocking = Handle::spawn_blocking(&app, |_| Err::<(), _>("disk full"));
        while !blocking.is_finished() {
            tokio::task::yield_now().await;
        }
    };
    let run = async {
        let run = App::builder(Script::new()).scope(body);
        run.instrument(tracing::info_span!("request", id = 7)).await.unwrap();
    };
    let lines = logged(run).await;
    assert_eq!(lines.len(), 3, "{lines:#?}");
    for (line, cause) in lines.iter().zip(["no such mailbox", "panicked: blew up", "disk full"]) {
        assert!(line.contains(cause) && line.contains(file!()), "{line}");
    }
    assert!(lines[0].contains("request{id=7}"), "{lines:#?}");
}

/// Like a guard that gives a lock back when its request is dropped.
struct SpawnOnDrop(Link<App>);

impl Drop for SpawnOnDrop {
    fn drop(&mut self) {
        Handle::spawn(&self.0.get().unwrap(), async |app| app.s().step("unlock").await);
    }
}

async fn overdue_work_with_a_guard(s: Script) -> Result<(), lifespan::Error> {
    let body = async |app: Handle<'_, App>| {
        let guard = SpawnOnDrop(Handle::link(&app));
        Handle::spawn(&app, async move |_| {
            let _guard = guard;
            pending::<()>().await;
        });
    };
    App::builder(s).stop_timeout(STOP_TIMEOUT).scope(body).await
}

#[tokio::test(start_paused = true)]
async fn work_that_a_drop_guard_spawns_at_the_deadline_runs() {
    let s = Script::new().on("unlock", Takes(500));
    let result = overdue_work_with_a_guard(s).await;
    assert_eq!(s.timeline(), "16s unlock; 16.5s -db");
    assert_eq!(failures(&result), ["App spawn Cancelled"]);
}

#[tokio::test(start_paused = true)]
async fn work_that_a_drop_guard_spawns_is_named_if_it_overruns_too() {
    let s = Script::new().on("unlock", Hangs);
    let result = overdue_work_with_a_guard(s).await;
    assert_eq!(s.events(), "unlock, unlock cancelled, -db");
    assert_eq!(failures(&result), ["App spawn Cancelled"; 2]);
}

#[lifespan]
struct Restarting {
    #[input]
    s: Script,
    #[task(run = parent(app).await?, on_error = restart)]
    parent: Task,
}

async fn parent(app: Handle<'_, Restarting>) -> Result<(), BoxError> {
    Handle::spawn(&app, async |app| app.s().step("child").await);
    Handle::spawn(&app, async |app| app.s().work("watcher", Handle::stopping(&app)).await);
    app.s().step("parent").await?;
    pending().await
}

#[tokio::test(start_paused = true)]
async fn the_children_of_a_failed_run_end_before_the_restart() {
    let s = Script::new().on("parent", FailsAfter(1000)).on("child", Hangs);
    up_and_down(Restarting::builder(s)).await.unwrap();
    assert_eq!(
        s.timeline(),
        "parent, child, run watcher; 1s stop watcher; \
         2s child cancelled, parent, child, run watcher; 10s stop watcher"
    );
}

#[tokio::test(start_paused = true)]
async fn disposable_work_is_dropped_at_the_stop_and_fails_nothing() {
    let s = Script::new().on("warm", Hangs);
    let running = App::builder(s).start().await.unwrap();
    let work = Handle::spawn_disposable(&running.handle(), async |app| app.s().step("warm").await);
    s.until_seen("warm").await;
    running.shutdown().await.unwrap();
    assert!(work.await.unwrap().is_none());
    assert_eq!(s.timeline(), "warm, warm cancelled, -db");
}

#[test]
fn a_disposable_thread_holds_up_neither_the_stop_nor_the_runtime() {
    let (unblock, blocked) = std::sync::mpsc::channel::<()>();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let run = App::builder(Script::new()).scope(async |app| {
        assert_eq!(Handle::spawn_disposable_blocking(&app, || 7).await.unwrap(), Some(7));
        let (begun, has_begun) = tokio::sync::oneshot::channel();
        Handle::spawn_disposable_blocking(&app, move || (begun.send(()), blocked.recv()));
        has_begun.await.unwrap();
    });
    runtime.block_on(run).unwrap();
    drop(runtime);
    unblock.send(()).expect("the thread is still waiting");
}

#[tokio::test(start_paused = true)]
async fn an_error_within_a_timeout_or_an_option_is_logged_too() {
    let lines = logged(App::builder(Script::new()).scope(async |app| {
        Handle::spawn(&app, async |_| Ok::<_, ()>(Err::<(), _>("no mail")));
        Handle::spawn(&app, async |_| Some(Err::<(), _>("no text")));
        Handle::spawn(&app, async |_| Some(Ok::<_, ()>("Err(no error)")));
    }))
    .await;
    assert!(lines.len() == 2 && lines.iter().all(|line| line.contains("\"no ")), "{lines:#?}");
}
