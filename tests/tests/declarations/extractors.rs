//! `#[derive(Extract)]`, and handlers that `#[debug_handler]` must accept.

use axum::Router;
use axum::body::Body;
use axum::extract::{FromRequestParts, Path, Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http_body_util::BodyExt;
use lifespan::{Extract, Handle, Link, debug_handler, lifespan};
use tower::ServiceExt;

#[lifespan]
struct App {
    #[input]
    name: String,
    #[input]
    cache: Option<u8>,
}

#[derive(Extract)]
struct Context<'a, Id = u8> {
    name: app::Name<'a>,
    cache: Option<app::Cache<'a>>,
    id: Path<Id>,
}

#[derive(Extract)]
struct Nested<'a>(Context<'a>, Method);

#[derive(Extract)]
struct NeedsCache<'a>(app::Cache<'a>);

/// An extractor for one state only, from which `debug_handler` has to infer that state.
struct NameLength(usize);

impl FromRequestParts<Link<App>> for NameLength {
    type Rejection = StatusCode;

    async fn from_request_parts(_: &mut Parts, link: &Link<App>) -> Result<Self, StatusCode> {
        Ok(Self(link.get().map_err(|_| StatusCode::GONE)?.name().len()))
    }
}

#[debug_handler]
async fn describe(Nested(context, method): Nested<'_>, body: String) -> impl IntoResponse {
    format!("{method} {} {:?} {} {body}", *context.name, context.cache.as_deref(), context.id.0)
}

#[debug_handler]
async fn length(_: app::Name<'_>, length: NameLength) -> String {
    length.0.to_string()
}

#[debug_handler]
async fn pass(
    State(_): State<Link<App>>,
    _: app::Name<'_>,
    request: Request,
    next: Next,
) -> Response {
    next.run(request).await
}

impl App {
    #[debug_handler]
    async fn cached(_: Handle<'_, Self>, cache: NeedsCache<'_>) -> String {
        cache.0.to_string()
    }
}

async fn answer(cache: Option<u8>, path: &'static str) -> (u16, String) {
    let answer = App::builder("notes".into(), cache).scope(async |app| {
        let link = Handle::link(&app);
        let router = Router::new()
            .route("/describe/{id}", get(describe))
            .route("/length", get(length))
            .route("/cached", get(App::cached))
            .layer(from_fn_with_state(link, pass))
            .with_state(link);
        let response = router.oneshot(Request::get(path).body(Body::from("body")).unwrap());
        let (head, body) = response.await.unwrap().into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        (head.status.as_u16(), String::from_utf8(body.into()).unwrap())
    });
    answer.await.unwrap()
}

#[tokio::test]
async fn a_derived_extractor_runs_each_of_its_parts() {
    assert_eq!(answer(Some(1), "/describe/7").await, (200, "GET notes Some(1) 7 body".into()));
    assert_eq!(answer(None, "/describe/7").await, (200, "GET notes None 7 body".into()));
    assert_eq!(answer(None, "/length").await, (200, "5".into()));
}

#[tokio::test]
async fn a_derived_extractor_answers_with_the_rejection_of_its_part() {
    assert_eq!(answer(None, "/describe/seven").await.0, 400);
    assert_eq!(answer(None, "/cached").await.0, 503);
    assert_eq!(answer(Some(1), "/cached").await, (200, "1".into()));
}
