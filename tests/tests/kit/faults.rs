//! A named step fails, panics or hangs, and the rest behaves as it would for a real fault.

use std::time::Duration;

use lifespan::testing::{Fault, Inject};
use lifespan::{Action, Builder, FailureKind, Handle, Status, Task, lifespan};
use lifespan_tests::Events;
use tokio::time::{Instant, sleep};

use crate::panic_of;

const FAULTS: [(Fault, FailureKind); 3] = [
    (Fault::Error, FailureKind::Error),
    (Fault::Panic, FailureKind::Panic),
    (Fault::Hang, FailureKind::Timeout),
];

struct Db(Events);

impl Drop for Db {
    fn drop(&mut self) {
        self.0.push("db dropped");
    }
}

#[lifespan]
struct Billing {
    #[input]
    events: Events,
    #[resource(acquire = events.push("ledger up"), release = events.push("ledger down"), blocking)]
    ledger: (),
}

#[lifespan]
struct App {
    #[input]
    events: Events,
    #[hook(on_startup = events.push("first up"), on_shutdown = events.push("first down"))]
    first: (),
    #[resource(acquire = Db(events.clone()), check = (), release = events.push("db down"), timeout = "3s")]
    db: Db,
    #[mount(with = Billing::builder(events.clone()))]
    billing: Billing,
    #[task(run = std::future::pending::<()>().await)]
    worker: Task,
}

/// Runs for a second, and gives the failures.
async fn failures(builder: Builder<App>) -> Vec<(String, Action, FailureKind)> {
    let error = builder.scope(async |_| sleep(Duration::from_secs(1)).await).await.unwrap_err();
    let failures = error.failures().iter();
    failures.map(|it| (it.field().unwrap().to_owned(), it.action(), it.kind())).collect()
}

#[tokio::test(start_paused = true)]
async fn each_fault_replaces_one_expression_and_the_rest_unwinds() {
    let scenarios: [(_, _, &[_]); 8] = [
        ("first", Action::Acquire, &[]),
        ("db", Action::Acquire, &["first up", "first down"]),
        ("db", Action::Check, &["first up", "db down", "db dropped", "first down"]),
        ("billing", Action::Acquire, &["first up", "db down", "db dropped", "first down"]),
        ("billing.ledger", Action::Acquire, &["first up", "db down", "db dropped", "first down"]),
        (
            "billing.ledger",
            Action::Release,
            &["first up", "ledger up", "db down", "db dropped", "first down"],
        ),
        (
            "db",
            Action::Release,
            &["first up", "ledger up", "ledger down", "db dropped", "first down"],
        ),
        (
            "first",
            Action::Release,
            &["first up", "ledger up", "ledger down", "db down", "db dropped"],
        ),
    ];
    for (step, action, expected) in scenarios {
        for (fault, kind) in FAULTS {
            let events = Events::default();
            let builder = App::builder(events.clone()).inject(step, action, fault);
            assert_eq!(failures(builder).await, [(step.to_owned(), action, kind)]);
            assert_eq!(events.take(), expected, "{fault:?} in the {action} of {step}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_fails_panics_or_ignores_the_stop() {
    let faults = [FAULTS[0], FAULTS[1], (Fault::Hang, FailureKind::Cancelled)];
    for (fault, kind) in faults {
        let events = Events::default();
        let builder = App::builder(events.clone()).inject("worker", Action::Run, fault);
        assert_eq!(failures(builder).await, [("worker".to_owned(), Action::Run, kind)]);
        assert_eq!(events.take()[2..], ["ledger down", "db down", "db dropped", "first down"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_hang_lasts_for_the_steps_own_timeout() {
    let began = Instant::now();
    failures(App::builder(Events::default()).inject("db", Action::Acquire, Fault::Hang)).await;
    assert_eq!(began.elapsed().as_secs(), 3);
}

#[tokio::test(start_paused = true)]
async fn faults_add_up() {
    let builder = App::builder(Events::default())
        .inject("first", Action::Release, Fault::Panic)
        .inject(" billing.ledger ", Action::Acquire, Fault::Error);
    let expected = [
        ("billing.ledger".to_owned(), Action::Acquire, FailureKind::Error),
        ("first".to_owned(), Action::Release, FailureKind::Panic),
    ];
    assert_eq!(failures(builder).await, expected);
}

#[tokio::test(start_paused = true)]
async fn a_resource_that_may_degrade_stays_degraded() {
    #[lifespan]
    struct Cached {
        #[resource(acquire = 1, on_error = degrade)]
        cache: Option<u8>,
    }

    let builder = Cached::builder().inject("cache", Action::Acquire, Fault::Panic);
    let status = builder.scope(async |app| {
        sleep(Duration::from_secs(600)).await;
        Handle::health(&app).await.status("cache")
    });
    assert_eq!(status.await.unwrap(), Some(Status::Degraded));
}

#[tokio::test]
async fn a_fault_that_could_never_happen_is_refused() {
    let app = || App::builder(Events::default());
    let refusal = async |builder, step, action| {
        panic_of(async { Inject::<App>::inject(builder, step, action, Fault::Error) }).await
    };
    assert_eq!(
        refusal(app(), "ledger", Action::Acquire).await,
        r#"`App` has no step `ledger`; its steps are ["events", "first", "db", "billing", "billing.events", "billing.ledger", "worker"]"#
    );
    assert_eq!(
        refusal(app(), "worker", Action::Acquire).await,
        "`worker` has no Acquire to replace; it has [Run]"
    );
    assert_eq!(
        refusal(app(), "db", Action::Serve).await,
        "`db` has no Serve to replace; it has [Acquire, Check, Release]"
    );
    assert_eq!(
        refusal(app().with_db(Db(Events::default())), "db", Action::Release).await,
        "the builder replaces `db`, so its Release would not run"
    );
    assert_eq!(
        refusal(app().without_tasks(), "worker", Action::Run).await,
        "the builder is `without_tasks`, so `worker` would not run"
    );
}

#[tokio::test]
async fn a_fault_on_a_childs_builder_is_refused_rather_than_lost() {
    let child = Billing::builder(Events::default()).inject("ledger", Action::Acquire, Fault::Error);
    let refusal = panic_of(async { App::builder(Events::default()).with_billing(child) }).await;
    assert!(refusal.contains("on the outermost builder"), "{refusal}");
}

#[tokio::test]
async fn a_fault_that_a_childs_builder_makes_impossible_panics_the_run() {
    #[lifespan]
    struct Shop {
        #[mount(with = App::builder(Events::default()).with_db(Db(Events::default())).without_tasks())]
        app: App,
    }

    let refusal = async |step, action| {
        panic_of(Shop::builder().inject(step, action, Fault::Error).scope(async |_| ())).await
    };
    assert_eq!(
        refusal("app.db", Action::Release).await,
        "the fault in `app.db` cannot happen: its struct's builder replaces it"
    );
    assert_eq!(
        refusal("app.worker", Action::Run).await,
        "the fault in `app.worker` cannot happen: its struct's builder is `without_tasks`"
    );
    lifespan::testing::assert_unwinds(Shop::builder).await;
}
