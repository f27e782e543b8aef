//! The client exists only while its lifespan is up, and the teardown always follows.

use axum::Router;
use axum::http::StatusCode;
use axum::routing::{get, post};
use lifespan::testing::{self, Fault, Inject};
use lifespan::{Action, Link, Task, lifespan};
use lifespan_tests::{Events, soon};

use crate::panic_of;

#[lifespan]
struct Shop {
    #[input]
    events: Events,
    #[resource(acquire = { events.push("open"); "apples".into() }, release = events.push("close"))]
    stock: String,
    #[per_request(acquire = Vec::new(), release = events.push(format!("{basket:?} {outcome:?}")))]
    basket: Vec<String>,
    #[task(run = stop.await)]
    cashier: Task,
}

async fn buy(stock: shop::Stock<'_>, mut basket: shop::Basket<'_>) -> StatusCode {
    basket.push(stock.to_string());
    StatusCode::CREATED
}

async fn trip(_: shop::Basket<'_>) {
    panic!("tripped");
}

fn router() -> Router<Link<Shop>> {
    Router::new().route("/buy", post(buy)).route("/trip", get(trip))
}

#[tokio::test]
async fn requests_run_between_start_and_teardown_with_their_per_request_fields() {
    let events = Events::default();
    let stock = testing::client(Shop::builder(events.clone()), router(), async |client, app| {
        client.post("/buy").await.assert_status(StatusCode::CREATED);
        app.events().push("answered");
        app.stock().clone()
    });
    assert_eq!(stock.await.unwrap(), "apples");
    assert_eq!(events.take(), ["open", r#"["apples"] Status(201)"#, "answered", "close"]);
}

#[tokio::test]
async fn a_failed_assertion_goes_on_after_the_teardown() {
    let events = Events::default();
    let test = testing::client(Shop::builder(events.clone()), router(), async |client, _| {
        client.get("/nowhere").await.assert_status_ok();
    });
    assert!(panic_of(test).await.contains("404"));
    assert_eq!(events.take(), ["open", "close"]);
}

#[tokio::test]
async fn a_handlers_panic_fails_the_test_after_both_releases() {
    let events = Events::default();
    let test = testing::client(Shop::builder(events.clone()), router(), async |client, _| {
        client.get("/trip").await;
    });
    assert_eq!(panic_of(test).await, "tripped");
    assert_eq!(events.take(), ["open", "[] Panicked", "close"]);
}

#[tokio::test]
async fn a_router_that_cannot_be_built_still_tears_down() {
    let events = Events::default();
    let overlapping = |link| router().merge(router()).with_state(link);
    let test = testing::client_with(Shop::builder(events.clone()), overlapping, async |_, _| ());
    assert!(panic_of(test).await.contains("Overlapping"));
    assert_eq!(events.take(), ["open", "close"]);
}

#[tokio::test]
async fn a_failed_start_gives_no_client() {
    let events = Events::default();
    let builder = Shop::builder(events.clone()).inject("stock", Action::Acquire, Fault::Error);
    let test = testing::client(builder, router(), async |_, _| events.push("tested"));
    assert_eq!(test.await.unwrap_err().failures()[0].field(), Some("stock"));
    assert!(events.take().is_empty());
}

#[tokio::test]
async fn a_failed_release_fails_a_test_that_passed() {
    let builder = Shop::builder(Events::default()).inject("stock", Action::Release, Fault::Error);
    let error = testing::client(builder, router(), async |_, _| ()).await.unwrap_err();
    assert_eq!(error.failures()[0].to_string(), "stock (release): injected error");
}

#[tokio::test]
async fn a_failed_task_ends_a_test_that_would_wait_for_ever() {
    let builder = Shop::builder(Events::default()).inject("cashier", Action::Run, Fault::Error);
    let test = testing::client(builder, router(), async |_, _| std::future::pending::<()>().await);
    let error = soon("the test to be cancelled", test).await.unwrap_err();
    assert_eq!(error.failures()[0].to_string(), "cashier (run): injected error");
}

#[tokio::test]
async fn a_request_that_is_kept_past_the_stop_reaches_nothing() {
    let events = Events::default();
    let test = testing::client(Shop::builder(events.clone()), router(), async |client, _| {
        client.post("/buy")
    });
    test.await.unwrap().await.assert_status_service_unavailable();
    assert_eq!(events.take(), ["open", "close"]);
}

#[tokio::test(start_paused = true)]
async fn a_fault_in_a_per_request_field_fails_the_request_and_not_the_run() {
    for action in [Action::Acquire, Action::Release] {
        for fault in [Fault::Error, Fault::Panic, Fault::Hang] {
            let builder = Shop::builder(Events::default()).inject("basket", action, fault);
            let test = testing::client(builder, router(), async |client, _| {
                client.post("/buy").await.status_code()
            });
            assert_eq!(test.await.unwrap(), 500, "{fault:?} in {action}");
        }
    }
}
