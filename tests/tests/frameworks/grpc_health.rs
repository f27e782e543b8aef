//! `grpc.health.v1.Health` follows the checks and the phases.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use lifespan::tonic::Server;
use lifespan_tests::client::get;
use lifespan_tests::grpc::{NotesClient, SERVICE_NAME, channel};
use lifespan_tests::soon;
use tonic::service::interceptor::InterceptedService;
use tonic::{Code, Status, Streaming};
use tonic_health::pb::health_check_response::ServingStatus::{
    self, NotServing, ServiceUnknown, Serving,
};
use tonic_health::pb::health_client::HealthClient;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};

use crate::app::{ANY_PORT, FOREVER, Served};
use crate::grpc_service::{server, service, start};

async fn check(served: &Served, name: &str) -> Result<ServingStatus, Code> {
    let mut client = HealthClient::new(channel(served.address()).await);
    let answer = soon("a check", client.check(HealthCheckRequest { service: name.into() })).await;
    answer.map(|answer| answer.get_ref().status()).map_err(|status| status.code())
}

struct Watch(Streaming<HealthCheckResponse>);

impl Watch {
    async fn of(served: &Served, name: &str) -> Self {
        let mut client = HealthClient::new(channel(served.address()).await);
        Self(client.watch(HealthCheckRequest { service: name.into() }).await.unwrap().into_inner())
    }

    async fn next(&mut self) -> Option<ServingStatus> {
        soon("a status", self.0.message()).await.unwrap().map(|answer| answer.status())
    }
}

#[tokio::test]
async fn it_answers_for_the_server_and_its_services() {
    let (served, _) = start().await;
    for name in ["", SERVICE_NAME, "liveness"] {
        assert_eq!(check(&served, name).await, Ok(Serving), "{name:?}");
    }
    assert_eq!(check(&served, "notes.Typo").await, Err(Code::NotFound));
    served.stop().await;
}

#[tokio::test]
async fn a_failing_check_is_not_serving_but_alive_until_it_recovers() {
    let (served, _) = start().await;
    let mut watch = Watch::of(&served, SERVICE_NAME).await;
    assert_eq!(watch.next().await, Some(Serving));

    served.story.db_is_down.store(true, Relaxed);
    assert_eq!(watch.next().await, Some(NotServing));
    assert_eq!(check(&served, "").await, Ok(NotServing));
    assert_eq!(check(&served, "liveness").await, Ok(Serving));

    served.story.db_is_down.store(false, Relaxed);
    assert_eq!(watch.next().await, Some(Serving));
    served.stop().await;
}

#[tokio::test]
async fn during_the_drain_it_is_not_serving_while_calls_are_still_answered() {
    let served = Served::start_with(
        |builder| builder.drain_delay(FOREVER / 2),
        |listeners| server().on_listen(listeners.tell()),
    )
    .await;
    let mut watch = Watch::of(&served, "").await;
    assert_eq!(watch.next().await, Some(Serving));

    served.begin_stop();
    assert_eq!(watch.next().await, Some(NotServing));
    assert_eq!(check(&served, SERVICE_NAME).await, Ok(NotServing));
    assert_eq!(check(&served, "liveness").await, Ok(Serving));
    let client = NotesClient::connect(served.address()).await;
    assert_eq!(client.add("db".to_owned()).await.unwrap(), "notes");

    let ended = tokio::time::timeout(Duration::from_millis(100), watch.next()).await;
    ended.expect_err("a watcher whose stream ended would call again at once");

    tokio::time::pause();
    tokio::time::advance(FOREVER / 2).await;
    tokio::time::resume();
    assert_eq!(watch.next().await, None);
    served.stop().await;
}

#[tokio::test]
async fn watchers_do_not_hold_up_the_stop() {
    let (served, _) = start().await;
    let mut ready = Watch::of(&served, "").await;
    let mut alive = Watch::of(&served, "liveness").await;
    let mut unknown = Watch::of(&served, "notes.Typo").await;
    let first = [ready.next().await, alive.next().await, unknown.next().await];
    assert_eq!(first, [Some(Serving), Some(Serving), Some(ServiceUnknown)]);

    assert_eq!(served.stop().await, ["db released"]);
    assert_eq!(ready.next().await, Some(NotServing));
    assert_eq!([ready.next().await, alive.next().await, unknown.next().await], [None; 3]);
}

#[tokio::test]
async fn health_and_probes_are_in_front_of_middleware() {
    let locked =
        |link| InterceptedService::new(service(link), |_| Err(Status::unauthenticated("")));
    let server = Server::new(ANY_PORT, locked).health([]).probes();
    let served = Served::start(|listeners| server.on_listen(listeners.tell())).await;
    let client = NotesClient::connect(served.address()).await;
    assert_eq!(client.add(String::new()).await.unwrap_err().code(), Code::Unauthenticated);
    assert_eq!(check(&served, "").await, Ok(Serving));
    assert!(get(served.address(), "/readyz").await.unwrap().body.contains(r#""phase":"ready""#));
    served.stop().await;
}
