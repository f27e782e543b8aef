//! Handlers and extractors that were written for a state struct, beside the fields' own.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use axum::Router;
use axum::extract::State;
use axum::http::request::Parts;
use axum::routing::get;
use axum_extra::extract::SignedCookieJar;
use axum_extra::extract::cookie::{Cookie, Key};
use lifespan::axum::Server;
use lifespan::{BoxError, Link, Reject, debug_handler, lifespan, testing};
use lifespan_tests::client;
use tokio::sync::oneshot;
use tower_sessions::{MemoryStore, Session, SessionManagerLayer};

#[derive(Clone)]
struct OldState {
    title: String,
    visits: Arc<AtomicUsize>,
}

async fn signed_in(request: &Parts) -> Result<String, BoxError> {
    let session = request.extensions.get::<Session>().ok_or("no session layer")?;
    Ok(session.get("user").await?.ok_or(Reject::redirect("/login"))?)
}

#[lifespan]
struct App {
    #[input(from_ref)]
    title: String,
    #[resource(acquire = Key::generate(), from_ref)]
    key: Key,
    #[resource(acquire = OldState { title: title.clone(), visits: Arc::default() }, from_ref)]
    old: OldState,
    #[resource(acquire = 1, when = false, from_ref)]
    port: Option<u16>,
    #[per_request(acquire = signed_in(request).await?, shared)]
    user: String,
}

#[debug_handler]
async fn visit(
    State(old): State<OldState>,
    port: State<Option<u16>>,
    same: app::Old<'_>,
) -> String {
    old.visits.fetch_add(1, SeqCst);
    format!("{} {} {:?}", old.title, same.visits.load(SeqCst), port.0)
}

#[debug_handler]
async fn remember(jar: SignedCookieJar, title: app::Title<'_>) -> SignedCookieJar {
    jar.add(Cookie::new("title", title.to_string()))
}

#[debug_handler(state = app::Refs)]
async fn recall(jar: SignedCookieJar) -> String {
    jar.get("title").map(|cookie| cookie.value().to_owned()).unwrap_or_default()
}

fn router() -> Router<app::Refs> {
    Router::new()
        .route("/visit", get(visit))
        .route("/remember", get(remember))
        .route("/recall", get(recall))
        .route("/link", get(async |link: State<Link<App>>| link.get().unwrap().title().clone()))
        .route("/login", get(async |session: Session| session.insert("user", "ada").await.unwrap()))
        .route("/me", get(async |user: app::User<'_>| user.clone()))
        .layer(SessionManagerLayer::new(MemoryStore::default()).with_secure(false))
}

#[tokio::test]
async fn state_and_scoped_extractors_share_one_server() {
    let ((bound, address), (stop, stopped)) = (oneshot::channel(), oneshot::channel::<()>());
    let server =
        Server::with_state("127.0.0.1:0", router()).on_listen(|at| bound.send(at).unwrap());
    let service = tokio::spawn(App::builder("notes".into()).stop_on(stopped).serve(server));
    let address = address.await.unwrap();
    for (path, body) in [("/visit", "notes 1 None"), ("/visit", "notes 2 None"), ("/link", "notes")]
    {
        assert_eq!(client::get(address, path).await.unwrap().body, body);
    }
    stop.send(()).unwrap();
    service.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_signed_cookie_jar_finds_its_key() -> Result<(), lifespan::Error> {
    testing::client_with_state(App::builder("notes".into()), router(), async |client, _| {
        client.get("/recall").add_header("cookie", "title=unsigned").await.assert_text("");
        client.save_cookies();
        client.get("/remember").await.assert_status_ok();
        client.get("/recall").await.assert_text("notes");
    })
    .await
}

#[tokio::test]
async fn a_per_request_field_signs_in_from_a_session() -> Result<(), lifespan::Error> {
    testing::client_with_state(App::builder("notes".into()), router(), async |client, _| {
        client.save_cookies();
        client.get("/me").await.assert_header("location", "/login");
        client.get("/login").await.assert_status_ok();
        client.get("/me").await.assert_text("ada");
    })
    .await
}

#[tokio::test]
async fn a_generic_struct_in_a_function_has_refs() -> Result<(), lifespan::Error> {
    #[lifespan]
    struct Store<T> {
        #[input(from_ref)]
        item: Arc<T>,
    }

    let router = Router::<store::Refs<u8>>::new()
        .route("/", get(async |item: State<Arc<u8>>| item.to_string()));
    testing::client_with_state(Store::builder(Arc::new(7)), router, async |client, _| {
        client.get("/").await.assert_text("7");
    })
    .await
}
