//! The leases, the publication and the stop under shuttle, which interleaves threads at every lock and atomic of
//! [`sync`](crate::base::sync).
//!
//! No timer ever fires here, so a wake-up that is lost shows as a deadlock.

mod publication;

use std::future::pending;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use shuttle::future::block_on;
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, FailurePersistence, Runner, thread};

use crate::base::tracker::{Label, Tracker};
use crate::engine::budget::Budget;
use crate::engine::scopes::Scopes;
use crate::engine::stopping::Stopping;
use crate::engine::tasks::Tasks;
use crate::report::{Control, Reporter};
use crate::server::ServerControl;
use crate::state::{Access, Reservation};
use crate::step::Fields;
use crate::{Builder, Handle, Lifespan, Link, Plan, lifespan};

const SCHEDULES: usize = 1500;
const SEED: u64 = 1;

#[lifespan(crate = crate)]
#[allow(dead_code, reason = "the models start it by hand")]
struct App {
    #[input]
    open: Arc<AtomicBool>,
}

/// A run whose one field is up.
struct Service {
    access: Arc<Access>,
    links: Option<Reservation>,
    link: Link<App>,
    open: Arc<AtomicBool>,
}

impl Service {
    fn new() -> Self {
        let open = Arc::new(AtomicBool::new(true));
        let fields = fields_of::<App>();
        Scopes::new(&fields.plan).open(&fields, 0, Builder::from(App::builder(open.clone())).given);
        let links = Reservation::new();
        let access = Access::new(fields, links.0, Arc::default());
        links.open(&access);
        Self { link: Link::new(links.0, 0), access, links: Some(links), open }
    }

    /// A thread that gives `work` a handle, if it gets one. It asks twice, since the second way to
    /// a lease takes no lock.
    fn request(&self, work: fn(Handle<'_, app::key::Open>)) -> thread::JoinHandle<()> {
        let (link, own) = (self.link, self.open.clone());
        thread::spawn(move || {
            for _ in 0..2 {
                if let Ok(handle) = link.field::<app::Open>() {
                    assert!(Arc::ptr_eq(&handle, &own), "a link led to another run");
                    work(handle);
                }
            }
        })
    }

    /// The real Stopping phase, after which nothing may be in use.
    fn stop(&mut self) {
        stop(&self.access, self.links.take().expect("a service stops once"));
        assert!(
            matches!(self.access.fields.store.try_remove(0), Ok(Some(_))),
            "the stop ended too soon"
        );
        self.open.store(false, SeqCst);
    }
}

fn fields_of<A: Lifespan>() -> Arc<Fields> {
    let (plan, steps) = Plan::new(A::table());
    let reporter = Reporter::new("App", plan.paths(), Control::default(), Vec::new());
    Fields::new(plan.into(), steps, Duration::MAX, reporter.into())
}

fn stop(access: &Access, links: Reservation) {
    let timeout = Duration::from_secs(25);
    let mut budget = Budget::new(timeout, Duration::ZERO, Default::default(), &Control::default());
    let (server_control, tasks) = (&ServerControl::default(), &Tasks::default());
    block_on(Stopping { access, server_control, tasks }.stop(&mut budget, links));
}

fn use_it(handle: Handle<'_, app::key::Open>) {
    thread::sleep(Duration::ZERO);
    assert!(handle.load(SeqCst), "a handle reached a released field");
}

fn join(threads: impl IntoIterator<Item = thread::JoinHandle<()>>) {
    threads.into_iter().for_each(|thread| thread.join().expect("it did not panic"));
}

fn explore(scenario: fn()) {
    // Slots are recycled through a static, which two models must not share.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _alone = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let runtime = runtime.expect("a runtime that is never driven");
    let _timers = runtime.enter();

    let mut config = Config::new();
    config.stack_size = 1 << 18;
    config.failure_persistence = FailurePersistence::None;
    Runner::new(RandomScheduler::new_from_seed(SEED, SCHEDULES), config.clone()).run(scenario);
    Runner::new(PctScheduler::new_from_seed(SEED, 3, SCHEDULES), config).run(scenario);
}

#[test]
fn no_handle_reaches_a_released_field() {
    explore(|| {
        let mut service = Service::new();
        let requests = [service.request(use_it), service.request(use_it)];
        service.stop();
        assert!(service.link.field::<app::Open>().is_err());
        join(requests);
    });
}

#[test]
fn the_stop_waits_for_a_hold_that_is_passed_from_thread_to_thread() {
    explore(|| {
        let mut service = Service::new();
        let request = service.request(|handle| {
            let first = Handle::hold(&handle);
            drop(handle);
            thread::spawn(move || {
                let second = Handle::hold(&first);
                drop(first);
                use_it(second);
            });
        });
        service.stop();
        join([request]);
    });
}

#[test]
fn a_late_release_hears_when_the_last_handle_goes() {
    explore(|| {
        let mut service = Service::new();
        let requests = [service.request(use_it), service.request(|it| use_it(Handle::hold(&it)))];
        service.links = None;
        assert!(block_on(service.access.fields.store.remove(0)).is_some());
        service.open.store(false, SeqCst);
        join(requests);
    });
}

#[test]
fn a_link_never_leads_to_the_run_that_reuses_its_slot() {
    explore(|| {
        let mut first = Service::new();
        let stale = first.request(use_it);
        first.stop();
        let mut second = Service::new();
        let fresh = second.request(use_it);
        assert!(first.link.field::<app::Open>().is_err());
        second.stop();
        join([stale, fresh]);
    });
}

#[test]
fn a_task_that_ends_before_it_is_noted_leaves_the_next_one_cancellable() {
    let scenario = || {
        let runtime = tokio::runtime::Builder::new_current_thread().build().expect("a runtime");
        let (tracker, mut next) = (Tracker::default(), None);
        tracker.launch(Label::default(), |ticket| {
            // The next task gets the same key.
            drop(ticket);
            next = Some(tracker.spawn(runtime.handle(), Label::default(), pending::<()>()));
            runtime.spawn(async {})
        });
        tracker.cancel();
        runtime.block_on(tokio::task::yield_now());
        assert!(next.is_some_and(|next| next.is_finished()));
    };
    shuttle::check_dfs(scenario, Some(1));
}
