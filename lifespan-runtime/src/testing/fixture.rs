//! A started lifespan whose drop waits for the release, for one test or for many.

use std::fmt;
use std::ops::Deref;
use std::panic::resume_unwind;
use std::rc::Rc;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use super::runtime::Entered;
use crate::base::output::to_stderr;
use crate::base::time::is_clock_paused;
use crate::builder::{Builder, Running};
use crate::state::Lifespan;

/// How long the last user of a shared lifespan waits for another test, before it releases it.
const LINGER: Duration = Duration::from_millis(100);

/// A [`Running`] for a test. Its drop waits until everything is released, also if the test has
/// panicked, and fails the test if a task or a release has failed.
///
/// A current-thread runtime cannot work while a drop blocks it. So there the lifespan gets a runtime
/// on another thread, paused if the test's is, and the test uses that one's clock, and spawns on it,
/// for as long as it has the fixture. What the test spawned or connected earlier stands still during
/// the release, so start the fixture first.
///
/// It is not `Send`, and must be dropped within the test that made it.
///
/// ```
/// use lifespan::lifespan;
/// use lifespan::testing::Fixture;
///
/// #[lifespan]
/// struct App {
///     #[resource(acquire = String::from("lease"), release = println!("{lease} given back"))]
///     lease: String,
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let app = Fixture::start(App::builder()).await;
/// assert_eq!(app.handle().lease(), "lease");
/// # }
/// ```
#[must_use = "dropping a `Fixture` releases it"]
pub struct Fixture<A: Lifespan> {
    /// `None` only during the drop.
    running: Option<Arc<Running<A>>>,
    shared: Option<&'static Shared<A>>,
    entered: Rc<Entered>,
}

impl<A: Lifespan> Fixture<A> {
    /// Starts the lifespan.
    ///
    /// # Panics
    ///
    /// If the start fails.
    pub async fn start(builder: impl Into<Builder<A>>) -> Self {
        let entered = Entered::for_one_test();
        let started = entered.runtime.spawn(builder.into().start()).await;
        let started = started.unwrap_or_else(|error| resume_unwind(error.into_panic()));
        let running = started.unwrap_or_else(|error| panic!("{error}"));
        Self { running: Some(Arc::new(running)), shared: None, entered }
    }
}

impl<A: Lifespan> Deref for Fixture<A> {
    type Target = Running<A>;

    fn deref(&self) -> &Running<A> {
        self.running.as_ref().expect("only the drop takes it")
    }
}

impl<A: Lifespan> Drop for Fixture<A> {
    fn drop(&mut self) {
        let Some(running) = self.running.take() else { return };
        // Held during the release, so that the next start does not overlap it.
        let _lock = self.shared.map(|shared| shared.wait_for_another_user(&running));
        let Some(running) = Arc::into_inner(running) else { return };
        match self.entered.block_on(running.shutdown()) {
            Ok(()) => {}
            // A second panic would abort all tests.
            Err(error) if std::thread::panicking() => to_stderr(error),
            Err(error) => panic!("{error}"),
        }
    }
}

impl<A: Lifespan> fmt::Debug for Fixture<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Fixture<{}>", std::any::type_name::<A>())
    }
}

/// One lifespan for many tests, in a `static`.
///
/// It lives on a runtime that outlasts every test. A test uses that runtime too while it has the
/// [`Fixture`], so a connection that it opens for a pool still works in the next test.
///
/// Rust runs no code after the last test. So the lifespan is released by whichever test finds, at
/// its end, that no other has used it for 100 ms, and a failed release fails that test. A later test
/// starts it again. Tests that run one at a time therefore share nothing.
///
/// ```
/// use lifespan::lifespan;
/// use lifespan::testing::Shared;
///
/// #[lifespan]
/// struct App {
///     #[resource(acquire = vec![1, 2, 3])]
///     index: Vec<u32>,
/// }
///
/// static APP: Shared<App> = Shared::new(|| App::builder().into());
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let app = APP.get();
/// assert_eq!(app.handle().index().len(), 3);
/// # }
/// ```
pub struct Shared<A: Lifespan> {
    builder: fn() -> Builder<A>,
    /// The `Arc` is cloned and dropped only under this lock.
    current: Mutex<Weak<Running<A>>>,
    joined: Condvar,
}

impl<A: Lifespan> Shared<A> {
    /// Starts nothing yet.
    pub const fn new(builder: fn() -> Builder<A>) -> Self {
        Self { builder, current: Mutex::new(Weak::new()), joined: Condvar::new() }
    }

    /// The lifespan that other tests are using or, if none is or it has begun to stop, a new one.
    /// It blocks during the start.
    ///
    /// # Panics
    ///
    /// If the start fails, or if the test's time is paused.
    #[track_caller]
    pub fn get(&'static self) -> Fixture<A> {
        assert!(
            !is_clock_paused(),
            "tests that share a lifespan share its real clock; for paused time, use `Fixture::start`"
        );
        let (entered, mut current) = (Entered::for_all_tests(), self.lock());
        let running = match current.upgrade().filter(|running| !running.is_stopping()) {
            Some(running) => running,
            None => match entered.block_on((self.builder)().start()) {
                Ok(running) => Arc::new(running),
                Err(error) => panic!("{error}"),
            },
        };
        *current = Arc::downgrade(&running);
        self.joined.notify_all();
        Fixture { running: Some(running), shared: Some(self), entered }
    }

    fn wait_for_another_user(&self, running: &Arc<Running<A>>) -> MutexGuard<'_, Weak<Running<A>>> {
        let mut current = self.lock();
        // A quick test may come and go before this thread wakes. Then the wait begins again.
        while Arc::strong_count(running) == 1 {
            let waited = self.joined.wait_timeout(current, LINGER);
            let (lock, wait) = waited.unwrap_or_else(PoisonError::into_inner);
            current = lock;
            if wait.timed_out() {
                break;
            }
        }
        current
    }

    /// A start or a release that has failed one test must not fail the others.
    fn lock(&self) -> MutexGuard<'_, Weak<Running<A>>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<A: Lifespan> fmt::Debug for Shared<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Shared<{}>", std::any::type_name::<A>())
    }
}
