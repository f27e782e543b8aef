//! `with = provider`, on resources and on per-request fields.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use lifespan::{BoxError, Cx, Handle, Lifespan, Outcome, Provider, RequestProvider, lifespan};
use lifespan_tests::Events;

/// Logs each call under its name, which is also the value.
struct Logged(Events, String);

fn logged(events: &Events, name: impl ToString) -> Logged {
    Logged(events.clone(), name.to_string())
}

impl Provider for Logged {
    type Value = String;

    async fn acquire(&self, cx: &Cx<'static>) -> Result<String, BoxError> {
        let (events, name) = (self.0.clone(), self.1.clone());
        self.0.push(format!("acquire {name}"));
        cx.defer(async move { events.push(format!("deferred {name}")) });
        match self.1.as_str() {
            "refused" => Err("refused".into()),
            "hung" => std::future::pending().await,
            name => Ok(name.into()),
        }
    }

    async fn check(&self, value: &String) -> Result<(), BoxError> {
        self.0.push(format!("check {value} by {}", self.1));
        if value == "sick" { Err("sick".into()) } else { Ok(()) }
    }

    async fn release(&self, value: String) -> Result<(), BoxError> {
        self.0.push(format!("release {value} by {}", self.1));
        if value == "stuck" { Err("stuck".into()) } else { Ok(()) }
    }
}

/// Has only an `acquire`.
struct Just<T>(T);

impl<T: Clone + Send + Sync + 'static> Provider for Just<T> {
    type Value = T;

    async fn acquire(&self, _: &Cx<'static>) -> Result<T, BoxError> {
        Ok(self.0.clone())
    }
}

#[tokio::test]
async fn providers_run_in_the_order_of_their_fields() {
    #[lifespan]
    struct App {
        #[input]
        events: Events,
        #[resource(with = logged(events, "a"))]
        first: String,
        #[resource(with = logged(events, "off"), when = false)]
        off: Option<String>,
        #[resource(with = logged(events, format!("{first}b")), check_timeout = "1s")]
        second: String,
    }

    let events = Events::default();
    let values =
        App::builder(events.clone()).scope(async |app| (app.second().clone(), app.off().cloned()));
    assert_eq!(values.await.unwrap(), ("ab".into(), None));
    assert_eq!(
        events.take().join(", "),
        "acquire a, check a by a, acquire ab, check ab by ab, \
         release ab by ab, deferred ab, release a by a, deferred a"
    );

    let replaced = App::builder(events.clone()).with_first("x".into()).with_second("y".into());
    replaced.scope(async |app| drop(Handle::health(&app).await)).await.unwrap();
    assert_eq!(events.take(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn each_attempt_has_a_provider_of_its_own_and_is_unwound() {
    #[lifespan]
    struct App {
        #[input]
        events: Events,
        #[input]
        attempt: AtomicU32,
        #[resource(
            with = logged(events, ["refused", "hung", "sick", "stuck"][attempt.fetch_add(1, Relaxed) as usize]),
            retry = 3,
            timeout = "1s",
        )]
        value: String,
    }

    let events = Events::default();
    let error = App::builder(events.clone(), 0.into()).scope(async |_| ()).await.unwrap_err();
    assert!(error.to_string().contains("value (release): stuck"), "{error}");
    assert_eq!(
        events.take().join(", "),
        "acquire refused, deferred refused, acquire hung, deferred hung, \
         acquire sick, check sick by sick, release sick by sick, deferred sick, \
         acquire stuck, check stuck by stuck, release stuck by stuck, deferred stuck"
    );
}

#[tokio::test]
async fn the_fields_check_and_release_replace_the_providers() {
    #[lifespan]
    struct App {
        #[input]
        events: Events,
        #[resource(check = events.push(format!("own check {a}")), with = logged(events, "a"))]
        a: String,
        #[resource(with = logged(events, "b"), release = events.push(format!("own release {b}")))]
        b: String,
    }

    let events = Events::default();
    App::builder(events.clone()).scope(async |_| ()).await.unwrap();
    assert_eq!(
        events.take().join(", "),
        "acquire a, own check a, acquire b, check b by b, \
         own release b, deferred b, release a by a, deferred a"
    );
}

#[tokio::test]
async fn a_method_that_the_provider_leaves_out_is_no_step() {
    #[lifespan]
    struct App<T: Clone + Default + Send + Sync> {
        #[input]
        text: String,
        #[resource(take = [text], with = Just(text))]
        moved: String,
        #[resource(with = Just(Default::default()))]
        generic: T,
        #[resource(with = logged(&Events::default(), "a"))]
        full: String,
    }

    let steps = App::<u8>::table().fields;
    let has =
        steps[1..].iter().map(|step| (step.code.check.is_some(), step.code.release.is_some()));
    assert_eq!(has.collect::<Vec<_>>(), [(false, false), (false, false), (true, true)]);
    let values =
        App::<u8>::builder("a".into()).scope(async |app| (app.moved().clone(), *app.generic()));
    assert_eq!(values.await.unwrap(), ("a".into(), 0));
}

#[tokio::test]
async fn a_providers_helper_runs_during_its_acquire() {
    struct Driven;

    impl Provider for Driven {
        type Value = u8;

        async fn acquire(&self, cx: &Cx<'static>) -> Result<u8, BoxError> {
            let ((sender, answer), stop) = (tokio::sync::oneshot::channel(), cx.stop());
            cx.spawn(async move {
                sender.send(7).unwrap();
                stop.await;
            });
            Ok(answer.await?)
        }
    }

    #[lifespan]
    struct App {
        #[resource(with = Driven)]
        answer: u8,
    }

    assert_eq!(App::builder().scope(async |app| *app.answer()).await.unwrap(), 7);
}

/// Logs its calls. Like many synchronous clients, it runs a runtime of its own, which panics on a
/// thread that is driving another.
struct Synchronous<const BLOCKING: bool>(Events, Arc<Mutex<mpsc::Receiver<()>>>);

impl<const BLOCKING: bool> Synchronous<BLOCKING> {
    fn call(&self, method: &str) -> Result<(), BoxError> {
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        runtime.block_on(async { self.0.push(method) });
        Ok(())
    }
}

impl<const BLOCKING: bool> Provider for Synchronous<BLOCKING> {
    type Value = ();
    const BLOCKING: bool = BLOCKING;

    async fn acquire(&self, _: &Cx<'static>) -> Result<(), BoxError> {
        self.call("acquire")?;
        // Returns once the sender is dropped.
        let _ = self.1.lock().unwrap().recv();
        Ok(())
    }

    async fn check(&self, (): &()) -> Result<(), BoxError> {
        self.call("check")
    }

    async fn release(&self, (): ()) -> Result<(), BoxError> {
        self.call("release")
    }
}

#[lifespan]
struct Threaded {
    #[input]
    events: Events,
    #[input]
    gate: Arc<Mutex<mpsc::Receiver<()>>>,
    #[resource(with = {
        tokio::time::sleep(Duration::from_millis(1)).await;
        Synchronous::<true>(events.clone(), gate.clone())
    })]
    by_constant: (),
    #[resource(with = Synchronous::<false>(events.clone(), gate.clone()), blocking)]
    by_key: (),
}

#[tokio::test]
async fn a_blocking_provider_runs_on_threads_of_its_own() {
    let (events, gate) = (Events::default(), mpsc::channel().1);
    Threaded::builder(events.clone(), Arc::new(gate.into())).scope(async |_| ()).await.unwrap();
    assert_eq!(events.take().join(", "), "acquire, check, acquire, check, release, release");
}

#[tokio::test]
async fn a_blocking_providers_value_is_released_if_it_arrives_after_the_stop() {
    let (events, (open, gate)) = (Events::default(), mpsc::channel());
    let builder = Threaded::builder(events.clone(), Arc::new(gate.into()));
    tokio::select! {
        _ = builder.start() => panic!("started although the gate is shut"),
        () = events.wait_for("acquire") => {}
    }
    tokio::task::yield_now().await;
    drop(open);
    events.wait_for("release").await;
}

impl RequestProvider for Logged {
    type Value = String;

    async fn acquire(&self) -> Result<String, BoxError> {
        if self.1 == "/refused" { Err("refused".into()) } else { Ok(self.1.clone()) }
    }

    async fn release(&self, value: String, outcome: Outcome) -> Result<(), BoxError> {
        self.0.push(format!("{value} by {}: {}", self.1, outcome.is_success()));
        Ok(())
    }
}

#[tokio::test]
async fn a_request_provider_releases_its_own_value_with_the_outcome() {
    #[lifespan]
    struct App {
        #[input]
        events: Events,
        #[per_request(with = logged(events, request.uri.path()), release_timeout = "5s")]
        path: String,
        #[per_request(with = logged(events, "a"), release = events.push(format!("own {other}")))]
        other: String,
    }

    async fn handler(mut path: app::Path<'_>, _other: app::Other<'_>) -> StatusCode {
        path.push('!');
        if *path == "/ok!" { StatusCode::OK } else { StatusCode::CONFLICT }
    }

    let (events, router) = (Events::default(), Router::new().route("/{any}", get(handler)));
    let requests =
        lifespan::testing::client(App::builder(events.clone()), router, async |client, _| {
            client.get("/ok").await.assert_status_ok();
            client.get("/bad").await.assert_status(StatusCode::CONFLICT);
            assert!(client.get("/refused").await.status_code().is_server_error());
        });
    requests.await.unwrap();
    assert_eq!(events.take().join(", "), "own a, /ok! by /ok: true, own a, /bad! by /bad: false");
}
