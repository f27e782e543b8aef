//! One request sees one generation, on every kind of server.

mod servers;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use lifespan::{Stop, lifespan};
use lifespan_tests::Events;
use tokio::sync::Notify;

use self::servers::{KINDS, Kind, Service};
use crate::served::until;

#[derive(Default)]
struct World {
    events: Events,
    reads: AtomicU32,
    broker_is_down: AtomicBool,
    disconnect: Notify,
}

async fn connection(world: &World, stop: Stop) {
    tokio::select! {
        () = world.disconnect.notified() => {}
        () = stop => {}
    }
}

#[lifespan]
struct App {
    #[input]
    world: Arc<World>,

    /// 1 at the start, and one more after each reload.
    #[resource(
        acquire = world.reads.fetch_add(1, SeqCst) + 1,
        release = world.events.push(format!("released {config}")),
        reload,
    )]
    config: u32,
    #[resource(acquire = *config, on_change = rebuild)]
    derived: u32,
    #[per_request(acquire = *config)]
    stamp: u32,

    #[resource(
        acquire = {
            if world.broker_is_down.load(SeqCst) {
                Err("refused")?
            }
            cx.spawn(connection(world, cx.stop()));
            "broker"
        },
        on_error = restart,
    )]
    broker: &'static str,
    #[per_request(acquire = *broker)]
    channel: &'static str,
}

#[tokio::test]
async fn middleware_extractors_and_per_request_fields_agree_across_a_reload() {
    for kind in KINDS {
        let service = Service::start(kind).await;
        for old in 1..=3 {
            let stamp = (kind != Kind::AxumServe).then_some(old);
            let seen = servers::seen([old; 3], stamp, old + 1);
            assert_eq!(service.ask("/across").await, (200, seen), "{kind:?}");
            let released = format!("released {old}");
            service.world.events.wait_for(&released).await;
            assert_eq!(service.world.events.take(), ["answering", &released], "{kind:?}");
        }
    }
}

#[tokio::test]
async fn the_old_value_is_released_at_the_head_of_a_response_that_streams_on() {
    for kind in KINDS {
        let service = Service::start(kind).await;
        let _stream = service.open_stream().await;
        service.world.events.wait_for("released 1").await;
        assert_eq!(service.world.events.take(), ["answering", "released 1"], "{kind:?}");
    }
}

#[tokio::test]
async fn a_handler_may_reload_what_it_holds() {
    for kind in KINDS {
        let service = Service::start(kind).await;
        for old in 1..=3 {
            let answer = format!("{old}, replaced config derived");
            assert_eq!(service.ask("/reload").await, (200, answer), "{kind:?}");
        }
    }
}

#[tokio::test]
async fn a_lost_field_answers_503_until_it_is_back_and_the_other_routes_work() {
    for kind in KINDS {
        let service = Service::start(kind).await;
        let paths =
            if kind == Kind::AxumServe { &["/broker"][..] } else { &["/broker", "/channel"] };
        for (is_down, status) in [(false, 200), (true, 503), (false, 200)] {
            service.world.broker_is_down.store(is_down, SeqCst);
            if is_down {
                service.world.disconnect.notify_one();
            }
            until("the new status", async || service.ask("/broker").await.0 == status).await;
            for path in paths {
                assert_eq!(service.ask(path).await.0, status, "{kind:?} {path}");
            }
            assert_eq!(service.ask("/reload").await.0, 200, "{kind:?}");
        }
    }
}
