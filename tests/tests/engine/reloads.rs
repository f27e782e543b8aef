//! Reloads: what is rebuilt, in which order, and when the old values go.

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use lifespan::{BoxError, Error, Handle, Link, Running, Status, Task, lifespan};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::script::Act::*;
use crate::script::{STOP_TIMEOUT, Script, failures, secs};
use crate::spawned::logged;

#[derive(Clone, Default, PartialEq)]
struct Config {
    url: u8,
    greeting: u8,
}

/// Stands for a file.
type Source = Arc<Mutex<Config>>;

async fn open(s: &Script, name: String) -> Result<String, BoxError> {
    s.step(&format!("+{name}")).await.map(|()| name)
}

#[lifespan]
struct App {
    #[input]
    s: Script,
    #[input]
    source: Source,
    #[resource(acquire = { s.step("read").await?; source.lock().unwrap().clone() }, reload)]
    config: Config,
    #[resource(
        acquire = open(s, format!("db{}", config.url)).await?,
        release = s.step(&format!("-{db}")).await?,
        on_change = rebuild,
    )]
    db: String,
    #[resource(
        acquire = open(s, format!("repo@{db}")).await?,
        release = s.step(&format!("-{repo}")).await?,
        retry = 1,
        on_change = rebuild,
    )]
    repo: String,
    #[resource(acquire = config.greeting, on_change = keep)]
    sessions: u8,
}

struct Service {
    running: Running<App>,
    link: Link<App>,
    s: Script,
}

impl Service {
    async fn start(s: Script) -> Self {
        let builder = App::builder(s, Source::default()).stop_timeout(STOP_TIMEOUT);
        let running = builder.start().await.unwrap();
        s.forget();
        let link = Handle::link(&running.handle());
        Self { running, link, s }
    }

    async fn reload(&self, url: u8, greeting: u8) -> Result<String, Error> {
        *self.running.handle().source().lock().unwrap() = Config { url, greeting };
        Ok(Vec::from_iter(self.link.reload().await?.fields()).join(" "))
    }

    /// What has happened since the last call, once the releases that can run have.
    async fn events(&self) -> String {
        sleep(secs(1)).await;
        let events = self.s.events();
        self.s.forget();
        events
    }

    async fn status(&self, field: &str) -> Status {
        let health = Handle::health(&self.running.handle()).await;
        assert!(health.is_ready());
        health.status(field).unwrap()
    }
}

#[tokio::test(start_paused = true)]
async fn only_what_has_changed_is_rebuilt_and_the_old_values_go_in_reverse() {
    let service = Service::start(Script::new()).await;
    assert_eq!(service.reload(0, 0).await.unwrap(), "");
    assert_eq!(service.reload(0, 1).await.unwrap(), "config");
    assert_eq!(service.events().await, "read, read");

    assert_eq!(service.reload(1, 1).await.unwrap(), "config db repo");
    assert_eq!(service.running.handle().repo(), "repo@db1");
    assert_eq!(service.events().await, "read, +db1, +repo@db1, -repo@db0, -db0");
    service.running.shutdown().await.unwrap();
    assert_eq!(service.s.events(), "-repo@db1, -db1");
}

#[tokio::test(start_paused = true)]
async fn a_failure_anywhere_changes_nothing_and_shows_in_health() {
    for act in [Fails, Panics, Hangs] {
        let service = Service::start(Script::new().on("+repo@db1", act).on("+repo@db1", act)).await;
        let error = service.reload(1, 1).await.unwrap_err();
        assert!(error.to_string().starts_with("App failed to reload\n  - repo (acquire): "));
        let events = service.s.events().replace(" +repo@db1 cancelled,", "");
        assert_eq!(events, "read, +db1, +repo@db1, +repo@db1, -db1");

        let app = service.running.handle();
        assert_eq!((app.config().greeting, &**app.db()), (0, "db0"));
        drop(app);
        assert_eq!(service.status("repo").await, Status::Degraded);
        assert_eq!(service.reload(0, 0).await.unwrap(), "");
        assert_eq!(service.status("repo").await, Status::Up);
        service.running.shutdown().await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn an_old_value_waits_for_its_handles_and_for_what_was_built_from_it() {
    let service = Service::start(Script::new()).await;
    let repo = service.link.field::<app::Repo>().unwrap();
    let changed = Handle::changed(&repo);
    service.reload(1, 0).await.unwrap();
    changed.await;
    assert_eq!(service.events().await, "read, +db1, +repo@db1");

    let newest = Handle::latest(&repo);
    assert_eq!((&**repo, &**newest), ("repo@db0", "repo@db1"));
    assert!(timeout(secs(1), Handle::changed(&newest)).await.is_err());
    drop(repo);
    assert_eq!(service.events().await, "-repo@db0, -db0");
}

#[tokio::test(start_paused = true)]
async fn a_field_that_is_kept_says_so_while_its_part_differs() {
    let scenario = async {
        let service = Service::start(Script::new()).await;
        for (url, greeting, status) in
            [(1, 0, Status::Up), (1, 1, Status::Degraded), (1, 0, Status::Up)]
        {
            service.reload(url, greeting).await.unwrap();
            assert_eq!(service.status("sessions").await, status);
            assert_eq!(*service.running.handle().sessions(), 0);
        }
        service.running.shutdown().await.unwrap();
    };
    let lines = logged(scenario).await;
    assert!(
        lines.len() == 1 && lines[0].contains(r#"field="sessions" changed="config""#),
        "{lines:#?}"
    );
}

#[tokio::test(start_paused = true)]
async fn slow_holders_are_named_and_old_values_are_bounded() {
    let scenario = async {
        let (service, mut held) = (Service::start(Script::new()).await, Vec::new());
        for url in 1..=16 {
            held.push(Handle::hold(&service.link.field::<app::Db>().unwrap()));
            service.reload(url, 0).await.unwrap();
        }
        sleep(secs(60)).await;
        let error = service.reload(17, 0).await.unwrap_err().to_string();
        assert!(error.contains("16 old values") && error.contains(file!()), "{error}");
        held.pop();
        service.reload(17, 0).await.unwrap();
        drop(held);
        service.running.shutdown().await.unwrap();
    };
    let lines = logged(scenario).await;
    assert!(lines[0].contains("an old value is still held by the handle from"), "{lines:#?}");
    assert_eq!(lines.len(), 2, "{lines:#?}");
}

#[tokio::test(start_paused = true)]
async fn a_failed_release_of_an_old_value_fails_nothing() {
    let service = Service::start(Script::new().on("-repo@db0", Panics).on("-db0", Fails)).await;
    service.reload(1, 0).await.unwrap();
    assert!(service.events().await.ends_with("-repo@db0, -db0"));
    service.running.shutdown().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn calls_that_come_during_a_reload_share_one_more() {
    let service = Service::start(Script::new().on("read", Works).on("read", Takes(1000))).await;
    let later = async {
        sleep(secs(1) / 2).await;
        join_all((0..10).map(|_| service.link.reload())).await
    };
    let (first, later) = tokio::join!(service.link.reload(), later);
    assert!(first.is_ok() && later.iter().all(Result::is_ok));
    assert_eq!(service.events().await, "read, read");
}

#[tokio::test(start_paused = true)]
async fn a_stop_abandons_a_reload_and_releases_every_generation() {
    let Service { running, link, s } = Service::start(Script::new().on("+repo@db1", Hangs)).await;
    running.handle().source().lock().unwrap().url = 1;
    let stop = async {
        sleep(secs(1)).await;
        running.shutdown().await
    };
    let (reloaded, stopped) = tokio::join!(link.reload(), stop);
    assert!(reloaded.unwrap_err().to_string().ends_with("the stop has begun") && stopped.is_ok());
    assert_eq!(["-db1", "-repo@db0", "-db0"].map(|release| s.count(release)), [1; 3]);
    assert!(link.reload().await.is_err());
}

#[tokio::test(start_paused = true)]
async fn an_old_value_that_is_held_past_the_stop_is_kept_and_the_new_one_is_released() {
    let service = Service::start(Script::new()).await;
    let old = Handle::hold(&service.link.field::<app::Db>().unwrap());
    service.reload(1, 0).await.unwrap();
    service.events().await;
    let result = service.running.shutdown().await;
    assert_eq!(failures(&result), ["db hold Overstayed", "db release Kept", "source release Kept"]);
    assert_eq!(service.s.events(), "-repo@db1, -db1");
    drop(old);
    service.s.until_seen("-db0").await;
}

#[tokio::test(start_paused = true)]
async fn a_value_from_the_builder_is_never_replaced() {
    let (s, source) = (Script::new(), Source::default());
    let body = async |app: Handle<'_, App>| {
        app.source().lock().unwrap().url = 1;
        assert!(Handle::link(&app).reload().await.unwrap().fields().eq(["config"]));
    };
    App::builder(s, source).with_db("fake".into()).scope(body).await.unwrap();
    assert_eq!(s.events(), "read, +repo@fake, read, -repo@fake");
}

#[lifespan]
struct Counting {
    #[input]
    s: Script,
    #[input]
    changes: Mutex<Option<mpsc::UnboundedReceiver<()>>>,
    #[resource(acquire = { s.note("token"); s.count("token") }, reload_every = "10m")]
    token: usize,
    #[resource(acquire = { s.note("file"); s.count("file") }, reload_on = stream(changes))]
    file: usize,
}

fn stream(changes: &Mutex<Option<mpsc::UnboundedReceiver<()>>>) -> impl futures_util::Stream {
    let mut changes = changes.lock().unwrap().take().unwrap();
    futures_util::stream::poll_fn(move |cx| changes.poll_recv(cx))
}

#[tokio::test(start_paused = true)]
async fn a_timer_or_a_stream_reloads_its_field_alone() {
    let (s, (change, changes)) = (Script::new(), mpsc::unbounded_channel());
    let running = Counting::builder(s, Some(changes).into()).start().await.unwrap();
    sleep(secs(700)).await;
    (0..5).for_each(|_| change.send(()).unwrap());
    sleep(secs(100)).await;
    Handle::link(&running.handle()).reload().await.unwrap();
    assert_eq!(s.timeline(), "token, file; 600s token; 700s file; 800s token, file");
    assert_eq!((*running.handle().token(), *running.handle().file()), (3, 3));
    running.shutdown().await.unwrap();
    assert!(change.is_closed());
}

#[lifespan]
struct Child {
    #[input]
    s: Script,
    #[resource(acquire = { s.note("read"); s.count("read") }, reload)]
    version: usize,
}

#[lifespan]
struct Parent {
    #[input]
    s: Script,
    #[mount(with = Child::builder(*s))]
    child: Child,
    #[resource(acquire = *child.version(), release = s.note(format!("-index{index}")), on_change = rebuild)]
    index: usize,
    #[hook(on_shutdown = s.note(format!("hook{index}")))]
    farewell: (),
    #[task(run = s.work(&format!("rebuilt{index}"), stop).await?, on_change = rebuild)]
    rebuilt: Task,
    #[task(run = s.note(format!("tick{index}")), every = "1m")]
    periodic: Task,
}

#[tokio::test(start_paused = true)]
async fn a_change_in_a_mount_reaches_resources_tasks_and_hooks_above_it() {
    let s = Script::new().on("stop rebuilt1", Takes(2000));
    let running = Parent::builder(s).start().await.unwrap();
    sleep(secs(10)).await;
    let reloaded = Handle::link(&running.handle()).reload().await.unwrap();
    assert!(reloaded.fields().eq(["child.version", "index"]));
    assert_eq!(*running.handle().child().version(), 2);
    sleep(secs(60)).await;
    running.shutdown().await.unwrap();
    assert_eq!(
        s.timeline().replace("-index1, run rebuilt2", "run rebuilt2, -index1"),
        "read, run rebuilt1, tick1; 10s read, stop rebuilt1; 12s run rebuilt2, -index1; \
         60s tick2; 70s stop rebuilt2, hook2, -index2"
    );
}

#[tokio::test(start_paused = true)]
async fn a_task_that_ignores_its_stop_is_cancelled_for_the_rebuild() {
    let s = Script::new().on("stop rebuilt1", Hangs);
    let running = Parent::builder(s).step_timeout(secs(7)).start().await.unwrap();
    sleep(secs(1)).await;
    Handle::link(&running.handle()).reload().await.unwrap();
    sleep(secs(10)).await;
    assert_eq!([s.times("stop rebuilt1 cancelled"), s.times("run rebuilt2")], [[secs(8)]; 2]);
    running.shutdown().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_plan_and_the_timeline_show_what_a_reload_touches() {
    let plan = App::plan();
    assert!(plan.to_string().contains("needs s, source  (reloads)"), "{plan}");
    assert!(plan.to_string().contains("needs s, config  (rebuilt on change)"), "{plan}");
    assert!(plan.mermaid().contains("n2 ==> n3") && plan.mermaid().contains("n2 -.-> n5"));

    let (s, source) = (Script::new().on("+db1", Takes(300)), Source::default());
    let (sender, timelines) = std::sync::mpsc::channel();
    let builder = App::builder(s, source).on_timeline(move |it| drop(sender.send(it)));
    let body = async |app: Handle<'_, App>| {
        app.source().lock().unwrap().url = 1;
        Handle::link(&app).reload().await.unwrap();
    };
    builder.scope(body).await.unwrap();
    let reload = timelines.try_iter().find(lifespan::Timeline::is_reload).unwrap();
    assert!(reload.steps().map(|(field, _)| field).eq(["config", "db", "repo"]));
    let text = reload.to_string();
    assert!(
        text.starts_with("App reloaded in 300ms") && text.contains("300ms  replaced"),
        "{text}"
    );
}

#[tokio::test(start_paused = true)]
async fn an_old_value_that_is_held_past_the_stop_keeps_only_what_it_was_built_from() {
    let service = Service::start(Script::new()).await;
    let old = Handle::hold(&service.link.field::<app::Repo>().unwrap());
    service.reload(1, 0).await.unwrap();
    service.events().await;
    service.running.shutdown().await.unwrap_err();
    assert_eq!(service.s.events(), "-repo@db1, -db1");
    drop(old);
    service.s.until_seen("-db0").await;
}

#[tokio::test(start_paused = true)]
async fn timeouts_and_retries_are_evaluated_again_for_a_rebuild() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[resource(acquire = { s.note("read"); s.count("read") as u32 }, reload)]
        version: u32,
        #[resource(
            acquire = s.step("connect").await?,
            check = s.step("check").await?,
            release = s.step("close").await?,
            timeout = secs(10) * *version,
            check_timeout = secs(3) * *version,
            release_timeout = secs(1) * *version,
            retry = *version - 1,
            on_change = rebuild,
        )]
        db: (),
    }

    let s = Script::new().on("connect", Works).on("connect", Fails).on("connect", Takes(15_000));
    let s = s.on("check", Works).on("check", Takes(4000)).on("check", Hangs);
    let running = App::builder(s.on("close", Hangs).on("close", Hangs)).start().await.unwrap();
    Handle::link(&running.handle()).reload().await.unwrap();
    sleep(secs(1)).await;
    Handle::health(&running.handle()).await;
    sleep(secs(10)).await;
    assert_eq!(failures(&running.shutdown().await), ["db release Timeout"]);

    let lasted = |step: &str, began: usize, cancelled: usize| {
        (s.times(&format!("{step} cancelled"))[cancelled] - s.times(step)[began]).as_secs()
    };
    // The old value is released under its own limit.
    assert_eq!([lasted("check", 2, 0), lasted("close", 0, 0), lasted("close", 1, 1)], [6, 1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_the_drop_of_a_provider_is_a_failure_of_its_release() {
    struct Pool {
        _dropped_with_it: crate::script::Value,
    }

    impl lifespan::Provider for Pool {
        type Value = ();

        async fn acquire(&self, _: &lifespan::Cx<'static>) -> Result<(), BoxError> {
            Ok(())
        }
    }

    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[resource(acquire = (), release = s.note("-log"))]
        log: (),
        #[resource(with = Pool { _dropped_with_it: s.value("provider") }, reload)]
        db: (),
    }

    let s = Script::new().on("drop provider", Panics).on("drop provider", Panics);
    let body = async |app: Handle<'_, App>| drop(Handle::link(&app).reload().await.unwrap());
    assert_eq!(failures(&App::builder(s).scope(body).await), ["db release Panic"]);
    assert_eq!(s.events(), "drop provider, drop provider, -log");
}
