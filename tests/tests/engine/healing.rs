//! A value that is lost while the service runs, and what was built from it.

use lifespan::{BoxError, Cx, Handle, Link, Running, Status, lifespan};
use tokio::time::sleep;

use crate::script::Act::*;
use crate::script::{Script, failures, secs, up_and_down};

/// Gives the number of the connection. Its driver is the step `driver`.
async fn connect<'f>(s: &'f Script, cx: &Cx<'f>) -> Result<usize, BoxError> {
    s.step("connect").await?;
    let stop = cx.stop();
    cx.spawn(async move {
        tokio::select! {
            ended = s.step("driver") => ended,
            () = stop => Ok(()),
        }
    });
    Ok(s.count("connect"))
}

/// The first driver does `first`, and later ones live.
fn script(first: crate::script::Act) -> Script {
    (0..50).fold(Script::new().on("driver", first), |s, _| s.on("driver", Hangs))
}

#[tokio::test(start_paused = true)]
async fn without_on_error_a_helper_that_returns_stops_the_service() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[resource(acquire = connect(s, cx).await?)]
        broker: usize,
    }

    let result = up_and_down(App::builder(script(Takes(1000)))).await;
    assert_eq!(failures(&result), ["broker helper Error"]);
    assert!(result.unwrap_err().to_string().contains("`cx.spawn_once`"));
}

#[lifespan]
struct Optional {
    #[input]
    s: Script,
    #[resource(acquire = connect(s, cx).await?, release = s.note(format!("-{broker}")), on_error = degrade)]
    broker: Option<usize>,
    #[resource(acquire = { s.step("build").await?; broker.copied() }, on_change = rebuild)]
    publisher: Option<usize>,
}

async fn seen(running: &Running<Optional>) -> (Option<usize>, Option<usize>, Status) {
    let app = running.handle();
    let health = Handle::health(&app).await;
    assert!(health.is_ready());
    (app.broker().copied(), app.publisher().copied(), health.status("broker").unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_lost_optional_value_is_withdrawn_released_and_acquired_again() {
    for loss in [Takes(5000), FailsAfter(5000)] {
        let s = script(loss).on("connect", Works).on("connect", Takes(3000));
        let running = Optional::builder(s).start().await.unwrap();
        assert_eq!(seen(&running).await, (Some(1), Some(1), Status::Up));
        sleep(secs(6)).await;
        assert_eq!(seen(&running).await, (None, None, Status::Degraded));
        assert_eq!(s.times("-1"), [secs(5)]);

        let taken_while_absent = running.handle();
        sleep(secs(3)).await;
        assert_eq!(seen(&running).await, (Some(2), Some(2), Status::Up));
        assert_eq!(taken_while_absent.broker(), Some(&2));
        drop(taken_while_absent);
        running.shutdown().await.unwrap();
        assert_eq!((s.count("-1"), s.count("-2")), (1, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_value_arrives_only_together_with_what_is_built_from_it() {
    let s = script(Hangs).on("connect", Fails).on("build", Works).on("build", FailsAfter(2000));
    let running = Optional::builder(s).start().await.unwrap();
    sleep(secs(2)).await;
    assert_eq!(seen(&running).await, (None, None, Status::Degraded));
    sleep(secs(2)).await;
    assert_eq!(seen(&running).await, (Some(3), Some(3), Status::Up));
    assert_eq!(s.count("-2"), 1);
    running.shutdown().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_server_that_accepts_and_hangs_up_is_called_ever_less_often() {
    let s = (0..1000).fold(Script::new(), |s, _| s.on("driver", Takes(10)));
    Optional::builder(s).scope(async |_| sleep(secs(100)).await).await.unwrap();
    assert!((8..20).contains(&s.count("connect")), "{}", s.count("connect"));
}

#[lifespan]
struct Required {
    #[input]
    s: Script,
    #[resource(
        acquire = connect(s, cx).await?,
        check = s.step("check").await?,
        release = s.note(format!("-{db}")),
        on_error = restart,
    )]
    db: usize,
}

fn db(link: Link<Required>) -> Result<usize, u16> {
    link.field::<required::Db>().map(|db| *db).map_err(|unavailable| unavailable.status())
}

#[tokio::test(start_paused = true)]
async fn a_lost_required_value_makes_the_service_unready_until_it_is_back() {
    let s = script(FailsAfter(5000)).on("connect", Works).on("connect", FailsAfter(3000));
    let running = Required::builder(s).start().await.unwrap();
    let link = Handle::link(&running.handle());
    sleep(secs(6)).await;
    assert!(!Handle::health(&running.handle()).await.is_ready());
    assert_eq!(db(link), Err(503));

    sleep(secs(3)).await;
    assert!(Handle::health(&running.handle()).await.is_ready());
    assert_eq!((db(link), s.count("-1")), (Ok(3), 1));
    running.shutdown().await.unwrap();
}

fn failing_checks(times: usize) -> Script {
    (0..times).fold(script(Hangs).on("check", Works), |s, _| s.on("check", Fails))
}

#[tokio::test(start_paused = true)]
async fn three_failed_checks_in_a_row_bring_a_new_value_although_nobody_asks() {
    for (failures, expected) in [(2, 1), (3, 2)] {
        let running = Required::builder(failing_checks(failures)).start().await.unwrap();
        let link = Handle::link(&running.handle());
        sleep(secs(29)).await;
        assert_eq!(db(link), Ok(1));
        sleep(secs(2)).await;
        assert_eq!(db(link), Ok(expected));
        running.shutdown().await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn the_old_value_stays_while_attempts_fail_and_they_end_when_it_passes_again() {
    let s = (0..100).fold(failing_checks(3).on("connect", Works), |s, _| s.on("connect", Fails));
    let running = Required::builder(s).start().await.unwrap();
    let link = Handle::link(&running.handle());
    sleep(secs(39)).await;
    assert_eq!(db(link), Ok(1));
    sleep(secs(2)).await;
    let attempts = s.count("connect");
    sleep(secs(100)).await;
    assert!(attempts > 3 && s.count("connect") == attempts, "{}", s.timeline());
    assert!(Handle::health(&running.handle()).await.is_ready());
    running.shutdown().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_optional_field_that_fails_vetoes_no_reload() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[resource(acquire = { s.note("read"); s.count("read") }, reload)]
        config: usize,
        #[resource(acquire = { s.step("cache").await?; *config }, on_error = degrade, on_change = rebuild)]
        cache: Option<usize>,
    }

    let s = Script::new().on("cache", Works).on("cache", Fails);
    let running = App::builder(s).start().await.unwrap();
    Handle::link(&running.handle()).reload().await.unwrap();
    assert_eq!((*running.handle().config(), running.handle().cache()), (2, None));
    sleep(secs(1)).await;
    assert_eq!(running.handle().cache(), Some(&2));
    running.shutdown().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_optional_field_that_cannot_be_rebuilt_after_a_loss_is_withdrawn_too() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[resource(acquire = connect(s, cx).await?, release = s.note(format!("-{broker}")), on_error = degrade)]
        broker: Option<usize>,
        #[resource(acquire = *broker.ok_or("no broker")?, on_error = degrade, on_change = rebuild)]
        channel: Option<usize>,
    }

    let s = script(FailsAfter(5000)).on("connect", Works).on("connect", Takes(3000));
    let running = App::builder(s).start().await.unwrap();
    sleep(secs(6)).await;
    assert_eq!((running.handle().channel(), s.times("-1")), (None, vec![secs(5)]));
    sleep(secs(3)).await;
    assert_eq!(running.handle().channel(), Some(&2));
    running.shutdown().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn attempts_end_when_the_check_of_a_field_that_is_kept_passes_again() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[resource(acquire = { s.note("read"); s.count("read") }, reload)]
        config: usize,
        #[resource(
            acquire = { s.step("connect").await?; *config },
            check = s.step("check").await?,
            on_error = restart,
            on_change = keep,
        )]
        db: usize,
    }

    let s = (0..100).fold(failing_checks(3).on("connect", Works), |s, _| s.on("connect", Fails));
    let running = App::builder(s).start().await.unwrap();
    Handle::link(&running.handle()).reload().await.unwrap();
    sleep(secs(41)).await;
    let attempts = s.count("connect");
    sleep(secs(100)).await;
    assert!(attempts > 3 && s.count("connect") == attempts, "{}", s.timeline());
    running.shutdown().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_handle_sees_a_value_arrive_that_was_lost_during_a_reload_which_gave_it_up() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[resource(acquire = connect(s, cx).await?, reload, on_error = degrade)]
        broker: Option<usize>,
        #[resource(acquire = s.step("read").await?, reload)]
        config: (),
    }

    let s = script(FailsAfter(1000)).on("connect", Works).on("connect", Fails);
    let s = s.on("read", Works).on("read", Takes(3000));
    let running = App::builder(s).start().await.unwrap();
    let look = async {
        sleep(secs(2)).await;
        let taken_while_absent = running.handle();
        assert_eq!(taken_while_absent.broker(), None);
        sleep(secs(5)).await;
        assert_eq!(taken_while_absent.broker(), Some(&3));
    };
    let link = Handle::link(&running.handle());
    tokio::join!(link.reload(), look).0.unwrap();
    running.shutdown().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_new_value_that_dies_before_its_publication_fails_the_reload() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[resource(acquire = connect(s, cx).await?, reload)]
        db: usize,
        #[resource(acquire = s.step("read").await?, reload)]
        config: (),
    }

    for death in [Takes(1000), FailsAfter(1000)] {
        let s = Script::new().on("driver", Hangs).on("driver", death);
        let s = s.on("read", Works).on("read", Takes(2000));
        let running = App::builder(s).start().await.unwrap();
        let reloaded = Handle::link(&running.handle()).reload().await;
        assert_eq!(failures(&reloaded), ["db helper Error"]);
        assert_eq!(*running.handle().db(), 1);
        running.shutdown().await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn an_optional_field_that_hangs_does_not_hold_up_the_healing_of_a_required_one() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[resource(acquire = connect(s, cx).await?, on_error = restart)]
        broker: usize,
        #[resource(acquire = s.step("cache").await?, on_error = degrade)]
        cache: Option<()>,
    }

    let s = (0..9).fold(script(Takes(1000)).on("cache", Fails), |s, _| s.on("cache", Hangs));
    let running = App::builder(s).start().await.unwrap();
    sleep(secs(5)).await;
    assert_eq!(*running.handle().broker(), 2);
    running.shutdown().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_mounts_retry_also_paces_the_healing_of_its_fields() {
    #[lifespan]
    struct Parent {
        #[input]
        s: Script,
        #[mount(with = Optional::builder(*s), retry = lifespan::Retry::times(0).min_delay(secs(4)))]
        child: Optional,
    }

    let s = script(FailsAfter(1000));
    up_and_down(Parent::builder(s)).await.unwrap();
    assert!((secs(5)..=secs(9)).contains(&s.times("connect")[1]), "{}", s.timeline());
}
