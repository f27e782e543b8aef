//! Reaching the state allocates nothing. This is a binary of its own, for its allocator.

use std::hint::black_box;

use actix_web::test::{TestRequest, call_service, init_service};
use actix_web::{App, FromRequest};
use axum::extract::FromRequestParts;
use futures_util::FutureExt;
use lifespan::{Extract, Handle, Link, lifespan};

#[lifespan]
struct Child {
    #[resource(acquire = 1)]
    value: u64,
}

#[lifespan]
struct Parent {
    #[resource(acquire = 2)]
    own: u64,

    #[mount(with = Child::builder())]
    child: Child,
}

#[derive(Extract)]
struct Everything<'a> {
    _own: parent::Own<'a>,
    _mounted: child::Value<'a>,
    _whole: Handle<'a, Parent>,
}

/// Those of a second call: the first makes this thread's leases.
fn allocations(mut extract: impl FnMut() -> bool) -> u64 {
    assert!(extract());
    allocation_counter::measure(|| assert!(black_box(extract()))).count_total
}

async fn with_link(test: impl AsyncFnOnce(Link<Parent>)) {
    Parent::builder().scope(async |app| test(Handle::link(&app)).await).await.unwrap();
}

#[tokio::test]
async fn axum_extractors_allocate_nothing() {
    with_link(async |link| {
        let (mut parts, ()) = axum::http::Request::new(()).into_parts();
        let extract =
            || Everything::from_request_parts(&mut parts, &link).now_or_never().unwrap().is_ok();
        assert_eq!(allocations(extract), 0);
    })
    .await;
}

#[tokio::test]
async fn actix_extractors_allocate_nothing() {
    with_link(async |link| {
        let app = init_service(lifespan::actix::attach(App::new(), link)).await;
        let response = call_service(&app, TestRequest::get().to_request()).await;
        let extract = || Everything::extract(response.request()).now_or_never().unwrap().is_ok();
        assert_eq!(allocations(extract), 0);
    })
    .await;
}
