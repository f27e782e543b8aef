//! What a request can reach: extractors, mounted children and per-request fields.

mod each_server;
mod extractors;
mod failed_commit;
mod from_ref;
mod giving_up;
mod mounts;
mod openapi;
mod own_server;
mod per_request;
mod polling;
mod sign_in;
mod transactions;
mod uploads;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::Request;
use tower::ServiceExt;

/// The status and the body that `router` answers with, through no layer but its own.
async fn fetch(router: &Router, path: &str) -> (u16, String) {
    let request = Request::get(path).body(Body::empty()).unwrap();
    let Ok(response) = router.clone().oneshot(request).await;
    let status = response.status().as_u16();
    let body = to_bytes(response.into_body(), usize::MAX).await.unwrap();
    (status, String::from_utf8(body.into()).unwrap())
}
