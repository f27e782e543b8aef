//! What `on_event` hears, and in which order.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use lifespan::{BoxError, Event, Task, lifespan};
use lifespan_tests::Events;

use crate::{fail, work};

fn fail_once(failed: &AtomicBool) -> Result<(), BoxError> {
    if failed.swap(true, SeqCst) { Ok(()) } else { fail("not yet") }
}

#[lifespan]
struct App {
    #[input]
    failed: AtomicBool,

    #[resource(acquire = fail_once(failed)?, retry = 1)]
    db: (),

    #[task(run = work(1).await, every = "1h")]
    sweeper: Task,
}

fn record(events: &Events) -> impl FnMut(Event<'_>) + use<> {
    let events = events.clone();
    move |event| match event {
        Event::Phase { phase, .. } => events.push(phase.to_string()),
        Event::Stop { cause, .. } => events.push(format!("stop by {cause}")),
        Event::Retry { failure, .. } => events.push(format!("retry {failure}")),
        Event::TaskStopped { field, ended, .. } => events.push(format!("{field} ended: {ended}")),
        Event::Step { field, action, succeeded, .. } => {
            events.push(format!("{action} {field}: {succeeded}"));
        }
        _ => {}
    }
}

const WHOLE_RUN: [&str; 13] = [
    "starting",
    "acquire db: false",
    "retry db (acquire): not yet",
    "acquire db: true",
    "ready",
    "run sweeper: true",
    "stop by stop_on",
    "draining",
    "stopping",
    "sweeper ended: true",
    "releasing",
    "release db: true",
    "stopped",
];

#[tokio::test(start_paused = true)]
async fn a_start_a_retry_a_task_and_a_stop_are_heard_in_order() {
    let events = Events::default();
    let builder = App::builder(false.into()).on_event(record(&events));
    builder.stop_on(work(60_000)).serve(()).await.unwrap();
    assert_eq!(events.take(), WHOLE_RUN);
}

#[tokio::test(start_paused = true)]
async fn a_listener_that_panics_keeps_nothing_from_the_others_or_from_itself() {
    let (before, own, after) = Default::default();
    let mut listen = record(&own);
    let builder = App::builder(false.into()).on_event(record(&before)).on_event(move |event| {
        listen(event);
        panic!("a listener blew up");
    });
    builder.on_event(record(&after)).stop_on(work(60_000)).serve(()).await.unwrap();
    assert_eq!([before.take(), own.take(), after.take()], [WHOLE_RUN; 3]);
}

#[lifespan]
struct Parent {
    #[input]
    listen_inside: bool,

    #[mount(with = {
        let child = App::builder(true.into());
        if *listen_inside { child.on_event(|_| ()) } else { child }
    })]
    child: App,
}

#[tokio::test(start_paused = true)]
async fn only_the_outermost_builder_listens_and_it_hears_mounted_fields_by_path() {
    let events = Events::default();
    Parent::builder(false).on_event(record(&events)).scope(async |_| ()).await.unwrap();
    assert!(events.take().contains(&"acquire child.db: true".to_owned()));

    let error = Parent::builder(true).scope(async |_| ()).await.unwrap_err().to_string();
    assert!(error.contains("`on_event` is for the whole run"), "{error}");
}
