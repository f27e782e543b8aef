//! The checks behind readiness, as `Handle::health` shows them.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Barrier};

use futures_util::future::join_all;
use lifespan::{BoxError, Handle, Health, Phase, Status, Task, lifespan};
use lifespan_tests::soon;
use tokio::time::{Instant, timeout};

use crate::{fail, ms, work};

/// Counts its checks. That of the start is instant, and the rest take `later`.
#[derive(Default)]
struct Service {
    checks: AtomicUsize,
    later: u64,
}

impl Service {
    fn slow(later: u64) -> Self {
        Self { later, ..Self::default() }
    }

    async fn ping(&self) {
        if self.checks.fetch_add(1, SeqCst) > 0 {
            work(self.later).await;
        }
    }

    fn readiness_checks(&self) -> usize {
        self.checks.load(SeqCst) - 1
    }
}

#[lifespan]
struct Three {
    #[input]
    takes: [u64; 3],
    #[resource(acquire = Service::slow(takes[0]), check = a.ping().await)]
    a: Service,
    #[resource(acquire = Service::slow(takes[1]), check = b.ping().await)]
    b: Service,
    #[resource(acquire = Service::slow(takes[2]), check = c.ping().await, on_error = degrade)]
    c: Option<Service>,
}

fn statuses(health: &Health) -> String {
    let fields = health.fields().map(|(path, status)| format!("{path}={status}"));
    fields.collect::<Vec<_>>().join(" ")
}

async fn timed_health(takes: [u64; 3]) -> (Health, std::time::Duration) {
    let ask = async |app: Handle<'_, Three>| {
        let began = Instant::now();
        (Handle::health(&app).await, began.elapsed())
    };
    Three::builder(takes).scope(ask).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn checks_run_side_by_side() {
    let (health, took) = timed_health([500, 600, 700]).await;
    assert_eq!((statuses(&health).as_str(), took), ("a=up b=up c=up", ms(700)));
    assert!(health.is_ready() && !health.is_degraded());
}

/// What a prober sees who asks every second, and gives up after one.
async fn probed(takes: [u64; 3], times: usize) -> Vec<Health> {
    let ask = async |app: Handle<'_, Three>| {
        let (mut seen, mut ticks) = (Vec::new(), tokio::time::interval(ms(1000)));
        for _ in 0..times {
            ticks.tick().await;
            seen.push(timeout(ms(800), Handle::health(&app)).await.unwrap());
        }
        seen
    };
    Three::builder(takes).scope(ask).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_slow_check_is_healthy_and_delays_no_probe() {
    let seen = probed([1300, 10, 4000], 20).await;
    assert!(seen.iter().all(|health| statuses(health) == "a=up b=up c=up"));
}

#[tokio::test(start_paused = true)]
async fn checks_that_hang_fail_together_after_five_seconds() {
    let seen = probed([60_000, 10, 60_000], 6).await;
    assert_eq!(statuses(&seen[4]), "a=up b=up c=up");
    assert_eq!(statuses(&seen[5]), "a=failing b=up c=degraded");
    assert!(!seen[5].is_ready());
}

#[tokio::test(start_paused = true)]
async fn the_check_of_an_optional_field_only_degrades() {
    let seen = probed([0, 0, 60_000], 6).await;
    assert!(seen[5].is_ready() && seen[5].is_degraded());
}

#[tokio::test(start_paused = true)]
async fn check_timeout_bounds_a_check_at_the_start_and_afterwards() {
    #[lifespan]
    struct App {
        #[input]
        first: u64,
        #[resource(
            acquire = Service::slow(300),
            check = { work(*first).await; db.ping().await },
            check_timeout = "200ms",
        )]
        db: Service,
    }
    let error = App::builder(300).start().await.unwrap_err().to_string();
    assert!(error.contains("db (check)") && error.contains("its `check_timeout`"), "{error}");
    let health = App::builder(0).scope(async |app| Handle::health(&app).await).await;
    assert_eq!(statuses(&health.unwrap()), "db=failing");
}

#[tokio::test(start_paused = true)]
async fn a_storm_of_askers_gets_two_rounds_a_second() {
    let storm = async |app: Handle<'_, Three>| {
        let end = Instant::now() + ms(2900);
        let asker = async || {
            while Instant::now() < end {
                assert!(Handle::health(&app).await.is_ready());
                work(1).await;
            }
        };
        join_all((0..50).map(|_| asker())).await;
        app.a().readiness_checks()
    };
    assert_eq!(Three::builder([20; 3]).scope(storm).await.unwrap(), 6);
}

#[tokio::test(start_paused = true)]
async fn askers_that_give_up_neither_cancel_a_check_nor_add_one() {
    let impatient = async |app: Handle<'_, Three>| {
        let began = Instant::now();
        for _ in 0..6 {
            timeout(ms(100), Handle::health(&app)).await.unwrap_err();
        }
        assert!(Handle::health(&app).await.is_ready());
        (app.a().readiness_checks(), began.elapsed())
    };
    assert_eq!(Three::builder([700; 3]).scope(impatient).await.unwrap(), (1, ms(700)));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_checked_until_someone_asks() {
    let idle = async |app: Handle<'_, Three>| {
        work(3_600_000).await;
        app.a().readiness_checks()
    };
    assert_eq!(Three::builder([0; 3]).scope(idle).await.unwrap(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_check_that_panics_fails_readiness_and_not_the_run() {
    #[lifespan]
    struct App {
        #[resource(acquire = AtomicUsize::new(0), check = assert_ne!(db.fetch_add(1, SeqCst), 1))]
        db: AtomicUsize,
    }
    let twice = async |app: Handle<'_, App>| {
        let first = Handle::health(&app).await;
        work(500).await;
        [first, Handle::health(&app).await].map(|health| statuses(&health))
    };
    assert_eq!(App::builder().scope(twice).await.unwrap(), ["db=failing", "db=up"]);
}

#[tokio::test]
async fn a_check_that_blocks_its_thread_gets_no_second_thread() {
    #[lifespan]
    struct App {
        #[input]
        let_go: Arc<Barrier>,
        #[resource(blocking, check_timeout = "600ms", acquire = AtomicUsize::new(0), check = if db.fetch_add(1, SeqCst) == 1 {
            let_go.wait();
        })]
        db: AtomicUsize,
    }
    let ask = async |app: Handle<'_, App>| {
        for _ in 0..2 {
            assert_eq!(Handle::health(&app).await.status("db"), Some(Status::Failing));
        }
        app.let_go().wait();
        assert_eq!(app.db().load(SeqCst), 2);
        let recovered = async {
            while !Handle::health(&app).await.is_ready() {
                work(50).await;
            }
        };
        soon("the check to pass", recovered).await;
    };
    App::builder(Arc::new(Barrier::new(2))).scope(ask).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_service_that_is_asked_to_stop_is_not_ready_from_that_moment() {
    let ask = async |app: Handle<'_, Three>| {
        assert!(Handle::health(&app).await.is_ready());
        Handle::request_stop(&app);
        Handle::health(&app).await
    };
    let health = Three::builder([0; 3]).scope(ask).await.unwrap();
    assert!(!health.is_ready() && health.phase() >= Phase::Draining, "{health:?}");
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_field_has_its_status() {
    #[lifespan]
    struct Billing {
        #[resource(acquire = ())]
        db: (),
    }

    async fn crash() -> Result<(), BoxError> {
        fail("crashed")
    }

    #[lifespan]
    struct App {
        #[input]
        enabled: bool,
        #[resource(acquire = (), when = *enabled)]
        mail: Option<()>,
        #[resource(acquire = fail("refused")?, on_error = degrade)]
        cache: Option<()>,
        #[hook(on_startup = ())]
        migrate: (),
        #[mount(with = Billing::builder())]
        billing: Billing,
        #[mount(with = Billing::builder(), when = *enabled)]
        legacy: Option<Billing>,
        #[per_request(acquire = 1)]
        id: u8,
        #[task(run = stop.await)]
        worker: Task,
        #[task(run = (), once)]
        warm_up: Task,
        #[task(run = crash().await?, on_error = restart)]
        flaky: Task,
    }
    let ask = async |app: Handle<'_, App>| {
        work(1).await;
        Handle::health(&app).await
    };
    let health = App::builder(false).scope(ask).await.unwrap();
    assert_eq!(
        statuses(&health),
        "mail=off cache=degraded migrate=up billing=up billing.db=up legacy=off legacy.db=off \
         worker=up warm_up=down flaky=degraded"
    );
    assert!(health.is_ready());
    assert_eq!(health.status("enabled"), None);
}
