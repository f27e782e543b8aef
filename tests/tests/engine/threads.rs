//! Threads that hang, and the pool that they must leave alone.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, RwLock, mpsc};
use std::time::Duration;

use lifespan::{Handle, Retry, lifespan};
use tokio::time::{advance, sleep};

use crate::script::{failures, secs, silence_the_log};

#[tokio::test(start_paused = true)]
async fn a_blocking_acquire_that_hangs_adds_only_a_few_threads() {
    #[lifespan]
    struct App {
        #[input]
        threads: Arc<AtomicUsize>,
        #[input]
        door: Arc<RwLock<()>>,
        #[resource(
            acquire = { threads.fetch_add(1, SeqCst); drop(door.read()) },
            retry = Retry::times(0).max_delay(secs(1)),
            timeout = "1s",
            on_error = degrade,
            blocking,
        )]
        share: Option<()>,
    }

    silence_the_log();
    let (threads, door) = (Arc::<AtomicUsize>::default(), Arc::<RwLock<()>>::default());
    let (open, opened) = mpsc::channel::<()>();
    let (closed, is_closed) = mpsc::channel();
    let keeper = door.clone();
    std::thread::spawn(move || (keeper.write(), closed.send(()), opened.recv()).1);
    is_closed.recv().unwrap();

    let starting = tokio::spawn(App::builder(threads.clone(), door).start());
    for _ in 0..1000 {
        advance(Duration::from_millis(100)).await;
    }
    let running = starting.await.unwrap().unwrap();
    tokio::time::resume();
    lifespan_tests::soon("the threads", async {
        while threads.load(SeqCst) < 4 {
            sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
    assert_eq!(threads.load(SeqCst), 4);
    drop(open);
    running.shutdown().await.unwrap();
}

#[test]
fn a_blocking_step_leaves_the_blocking_pool_alone() {
    #[lifespan]
    struct App {
        #[resource(
            acquire = {
                let (ran, has_run) = mpsc::channel();
                tokio::task::spawn_blocking(move || ran.send(()));
                has_run.recv_timeout(secs(4))?
            },
            blocking,
        )]
        needs_the_pool: (),
    }

    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().max_blocking_threads(1).build().unwrap();
    runtime.block_on(App::builder().scope(async |_| ())).unwrap();
}

#[tokio::test]
async fn a_blocking_job_that_overstays_is_reported_once() {
    #[lifespan]
    struct App {}

    silence_the_log();
    let (_end, ended) = mpsc::channel::<()>();
    let (began, has_begun) = tokio::sync::oneshot::channel();
    let body = async |app: Handle<'_, App>| {
        Handle::spawn_blocking(&app, move |_| began.send(()).map(|()| ended.recv()));
        has_begun.await.unwrap();
    };
    let result = App::builder().stop_timeout(Duration::ZERO).scope(body).await;
    assert_eq!(failures(&result), ["App spawn Overstayed"]);
}
