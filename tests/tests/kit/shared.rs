//! A `Shared` lifespan outlives the runtimes of the tests that use it.

use std::sync::LazyLock;

use lifespan::testing::{Fault, Fixture, Inject, Shared};
use lifespan::{Action, Handle, lifespan};
use lifespan_tests::Events;
use rstest::{fixture, rstest};
use sqlx::SqlitePool;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;

use crate::panic_of;

#[lifespan]
struct App {
    #[input]
    events: Events,
    #[resource(acquire = events.push("open"), release = events.push("close"))]
    door: (),
    #[resource(acquire = SqlitePool::connect("sqlite::memory:").await?, release = db.close().await)]
    db: SqlitePool,
    /// Like a pool's connection, it is opened by whichever test needs it first.
    #[resource(acquire = Mutex::default())]
    connection: Mutex<Option<(TcpStream, TcpStream)>>,
}

fn builder() -> lifespan::Builder<App> {
    App::builder(Events::default()).into()
}

/// Runs `test` as the harness does: on a thread and a runtime that end with it.
fn as_a_test<F: Future<Output = ()>>(test: impl FnOnce() -> F + Send + 'static) {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    std::thread::spawn(move || runtime().block_on(test())).join().unwrap();
}

#[fixture]
fn shared() -> Fixture<App> {
    static APP: Shared<App> = Shared::new(builder);
    APP.get()
}

#[rstest]
#[tokio::test]
async fn links_and_pools_work_in_every_test(shared: Fixture<App>, #[values(1, 2, 3, 4)] n: i64) {
    let link = Handle::link(&shared.handle());
    let db = link.field::<app::Db>().unwrap();
    let echoed: i64 = sqlx::query_scalar("select ?").bind(n).fetch_one(&*db).await.unwrap();
    assert_eq!(echoed, n);
}

#[test]
fn a_connection_outlives_the_test_that_opened_it_and_the_last_user_releases() {
    static EVENTS: LazyLock<Events> = LazyLock::new(Events::default);
    static APP: Shared<App> = Shared::new(|| App::builder(EVENTS.clone()).into());

    let long_test = APP.get();
    as_a_test(async || {
        let app = APP.get();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let near = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let far = listener.accept().await.unwrap().0;
        *app.handle().connection().lock().await = Some((near, far));
    });
    as_a_test(async || {
        let app = APP.get();
        let (mut near, mut far) = app.handle().connection().lock().await.take().unwrap();
        near.write_u8(7).await.unwrap();
        assert_eq!(far.read_u8().await.unwrap(), 7);
    });
    assert_eq!(EVENTS.take(), ["open"]);
    drop(long_test);
    assert_eq!(EVENTS.take(), ["close"]);

    as_a_test(async || drop(APP.get()));
    assert_eq!(EVENTS.take(), ["open", "close"]);
}

#[tokio::test]
async fn a_failed_release_fails_the_last_user_and_the_next_starts_afresh() {
    static APP: Shared<App> =
        Shared::new(|| builder().inject("door", Action::Release, Fault::Error));
    for _ in 0..2 {
        let (first, last) = (APP.get(), APP.get());
        drop(first);
        assert!(panic_of(async { drop(last) }).await.contains("door (release): injected error"));
    }
}

#[tokio::test]
async fn a_failed_start_fails_each_test_with_its_cause() {
    static APP: Shared<App> = Shared::new(|| builder().inject("db", Action::Acquire, Fault::Error));
    for _ in 0..2 {
        assert!(panic_of(async { APP.get() }).await.contains("db (acquire): injected error"));
    }
}

#[tokio::test]
async fn one_that_a_test_has_stopped_is_not_handed_to_the_next() {
    static APP: Shared<App> = Shared::new(builder);
    let stopped = APP.get();
    Handle::request_stop(&stopped.handle());
    let next = APP.get();
    assert!(Handle::health(&next.handle()).await.is_ready());
}

#[tokio::test]
async fn it_mixes_with_a_fixture_of_the_tests_own() {
    static APP: Shared<App> = Shared::new(builder);
    let own = Fixture::start(builder()).await;
    let (events, shared) = (own.handle().events().clone(), APP.get());
    drop(own);
    assert_eq!(events.take(), ["open", "close"]);
    assert_eq!(shared.handle().events().take(), ["open"]);
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = "for paused time, use `Fixture::start`")]
async fn paused_time_is_refused() {
    drop(shared());
}
