//! The runtime that a fixture lives on, which goes on working while the fixture's drop blocks.
//!
//! The test's thread enters that runtime too. Otherwise a connection that the test opens for a pool,
//! or the task in which sqlx gives one back, would belong to the test's own runtime. That one is
//! blocked during the release, which would wait for it in vain, and is gone by the next test.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::runtime::{Builder, Handle, Runtime, RuntimeFlavor};
use tokio::sync::{oneshot, watch};

use crate::base::time::is_clock_paused;

/// How long a paused runtime waits for the test to fall idle, before it looks for work again.
const PATIENCE: Duration = Duration::from_millis(5);

thread_local! {
    static INNERMOST: RefCell<Weak<Entered>> = const { RefCell::new(Weak::new()) };
}

/// While it lives, the tasks, sockets and timers that this thread makes belong to `runtime`.
pub(super) struct Entered {
    pub(super) runtime: Handle,
    /// The test is in [`Self::block_on`], so a paused clock must not wait for it.
    test_is_blocked: Arc<AtomicBool>,
    /// Holds tokio's guard, together with the handle that the guard borrows.
    _guard: Pin<Box<dyn Future<Output = ()>>>,
    /// tokio's guards must be dropped in reverse order, whichever fixture is dropped first.
    outer: Option<Rc<Self>>,
}

impl Entered {
    /// A runtime that lasts as long as the test, and is paused if the test's is.
    pub(super) fn for_one_test() -> Rc<Self> {
        INNERMOST.with_borrow(Weak::upgrade).unwrap_or_else(|| {
            let (test, test_is_blocked) = (Handle::current(), Arc::<AtomicBool>::default());
            let runtime = match test.runtime_flavor() {
                RuntimeFlavor::CurrentThread => start_beside(test, test_is_blocked.clone()),
                // Its workers are other threads than the test's.
                _ => test,
            };
            Self::new(runtime, test_is_blocked)
        })
    }

    /// A runtime that lasts as long as the process.
    pub(super) fn for_all_tests() -> Rc<Self> {
        static RUNTIME: LazyLock<Runtime> =
            LazyLock::new(|| Runtime::new().expect("cannot make a runtime for shared fixtures"));
        Self::new(RUNTIME.handle().clone(), Arc::default())
    }

    fn new(runtime: Handle, test_is_blocked: Arc<AtomicBool>) -> Rc<Self> {
        let handle = runtime.clone();
        let mut guard = Box::pin(async move {
            let _guard = handle.enter();
            std::future::pending().await
        });
        guard.as_mut().now_or_never();
        let outer = INNERMOST.with_borrow(Weak::upgrade);
        let entered = Rc::new(Self { runtime, test_is_blocked, _guard: guard, outer });
        INNERMOST.set(Rc::downgrade(&entered));
        entered
    }

    /// Unlike tokio's `block_on`, this may be called from async code.
    pub(super) fn block_on<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> T {
        let ((sender, output), test_is_blocked) = (mpsc::channel(), self.test_is_blocked.clone());
        self.runtime.spawn(async move {
            test_is_blocked.store(true, Ordering::SeqCst);
            let output = AssertUnwindSafe(work).catch_unwind().await;
            test_is_blocked.store(false, Ordering::SeqCst);
            let _ = sender.send(output);
        });
        let output = output.recv().expect("a fixture must be dropped before its test's runtime");
        output.unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        INNERMOST.set(self.outer.as_ref().map(Rc::downgrade).unwrap_or_default());
    }
}

/// Starts a runtime on another thread, which ends when `test` does.
///
/// A paused clock jumps to the next timer when its runtime is idle. The test's code runs outside
/// this runtime, so before each jump it asks whether the test is idle too.
fn start_beside(test: Handle, test_is_blocked: Arc<AtomicBool>) -> Handle {
    let (ask, asked) = watch::channel(mpsc::channel().0);
    let before_idling = move || {
        if is_clock_paused() && !test_is_blocked.load(Ordering::SeqCst) {
            let (answer, test_is_idle) = mpsc::channel();
            if ask.send(answer).is_ok() && test_is_idle.recv_timeout(PATIENCE).is_err() {
                // A runtime that has a task to run does not idle.
                tokio::spawn(tokio::task::yield_now());
            }
        }
    };
    let runtime = Builder::new_current_thread()
        .enable_all()
        .start_paused(is_clock_paused())
        .on_thread_park(before_idling)
        .build()
        .expect("cannot make a runtime for the fixture");

    let (test_lives, test_ended) = oneshot::channel::<()>();
    test.spawn(answer_when_idle(test.clone(), asked).map(|()| drop(test_lives)));
    let handle = runtime.handle().clone();
    std::thread::Builder::new()
        .name("lifespan-fixture".into())
        .spawn(move || runtime.block_on(test_ended))
        .expect("cannot start a thread for the fixture");
    handle
}

async fn answer_when_idle(test: Handle, mut asked: watch::Receiver<mpsc::Sender<()>>) {
    while asked.changed().await.is_ok() {
        let answer = asked.borrow_and_update().clone();
        // On the test's own paused clock, a sleep ends only once the test has nothing to do.
        let idle = {
            let _test = test.enter();
            tokio::time::sleep(Duration::from_millis(1))
        };
        idle.await;
        let _ = answer.send(());
    }
}
