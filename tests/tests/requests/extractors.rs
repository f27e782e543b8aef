//! Handles as axum extractors.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::get;
use lifespan::{Extract, Handle, Link, RouterState, Stop, Task, Unavailable, lifespan, testing};
use lifespan_tests::Events;
use tokio::time::sleep;

use crate::fetch;

#[lifespan]
struct App {
    #[input]
    events: Events,
    #[input]
    cache_is_up: Arc<AtomicBool>,
    #[resource(acquire = "writer".into(), release = events.push("primary released"))]
    primary: String,
    #[resource(acquire = "reader".into())]
    replica: String,
    #[resource(acquire = cache_is_up.load(SeqCst).then_some("warm").ok_or("refused")?, on_error = degrade)]
    cache: Option<&'static str>,
    #[resource(acquire = "smtp", when = false)]
    mailer: Option<&'static str>,
    #[per_request(acquire = 0)]
    counter: u32,
    #[task(run = (), once)]
    warm_up: Task,
}

fn app() -> AppBuilder {
    App::builder(Events::default(), Arc::default())
}

async fn both(primary: app::Primary<'_>, replica: app::Replica<'_>) -> String {
    format!("{} {}", *primary, *replica)
}

#[tokio::test]
async fn two_fields_of_one_type_are_two_extractors() {
    let router = Router::new().route("/", get(both));
    let test = testing::client(app().with_replica("fake".into()), router, async |client, _| {
        client.get("/").await.assert_text("writer fake");
    });
    test.await.unwrap();
}

#[tokio::test]
async fn the_whole_state_and_a_task_are_extractors_too() {
    async fn whole(app: Handle<'_, App>, warm_up: app::WarmUp<'_>) -> String {
        warm_up.finished().await;
        format!("{} {:?} {}", app.primary(), app.mailer(), app.warm_up().is_finished())
    }

    let test = testing::client(app(), Router::new().route("/", get(whole)), async |client, _| {
        client.get("/").await.assert_text("writer None true");
    });
    test.await.unwrap();
}

async fn optional(cache: Option<app::Cache<'_>>, mailer: Option<app::Mailer<'_>>) -> String {
    format!("{cache:?} {mailer:?}")
}

#[tokio::test(start_paused = true)]
async fn an_absent_field_is_none_or_503_until_it_recovers() {
    let router = Router::new()
        .route("/optional", get(optional))
        .route("/cache", get(async |cache: app::Cache<'_>| *cache))
        .route("/mailer", get(async |mailer: app::Mailer<'_>| *mailer));
    let test = testing::client(app(), router, async |client, app| {
        client.get("/optional").await.assert_text("None None");
        let absent = client.get("/cache").await;
        absent.assert_status_service_unavailable();
        absent.assert_text("an optional resource is unavailable");

        app.cache_is_up().store(true, SeqCst);
        sleep(Duration::from_secs(60)).await;
        client.get("/optional").await.assert_text(r#"Some("warm") None"#);
        client.get("/cache").await.assert_text("warm");
        client.get("/mailer").await.assert_status_service_unavailable();
    });
    test.await.unwrap();
}

#[tokio::test]
async fn a_handler_can_choose_its_own_answer_to_a_rejection() {
    async fn send(mailer: Result<app::Mailer<'_>, Unavailable>) -> StatusCode {
        mailer.map_or(StatusCode::NOT_IMPLEMENTED, |_| StatusCode::OK)
    }

    let test = testing::client(app(), Router::new().route("/", get(send)), async |client, _| {
        client.get("/").await.assert_status(StatusCode::NOT_IMPLEMENTED);
    });
    test.await.unwrap();
}

#[tokio::test]
async fn after_the_stop_every_extractor_answers_503() {
    let running = app().start().await.unwrap();
    let router = Router::new()
        .route("/field", get(both))
        .route("/optional", get(optional))
        .route("/whole", get(async |_: Handle<'_, App>| ()))
        .route("/stop", get(async |_: Stop| ()))
        .route("/per-request", get(async |_: app::Counter<'_>| ()))
        .layer(lifespan::axum::PerRequestLayer)
        .with_state(Handle::link(&running.handle()));
    let paths = ["/field", "/optional", "/whole", "/stop", "/per-request"];
    for path in paths {
        assert_eq!(fetch(&router, path).await.0, 200, "{path}");
    }

    running.shutdown().await.unwrap();
    let successor = app().start().await.unwrap();
    for path in paths {
        assert_eq!(fetch(&router, path).await, (503, "the service has stopped".into()), "{path}");
    }
    successor.shutdown().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn what_leaves_a_request_on_purpose_hears_the_stop_and_is_awaited() {
    async fn leave(app: Handle<'_, App>, stop: Stop) {
        assert!(!stop.is_requested());
        let held = Handle::hold(&app);
        tokio::spawn(async move {
            stop.await;
            sleep(Duration::from_secs(2)).await;
            held.events().push("held");
        });
        Handle::spawn(&app, async |app| {
            Handle::stopping(&app).await;
            sleep(Duration::from_secs(1)).await;
            app.events().push("spawned");
        });
    }

    async fn unscoped(app: Handle<'static, App>, stop: Stop) {
        tokio::spawn(async move {
            stop.await;
            sleep(Duration::from_secs(3)).await;
            app.events().push("'static");
        });
    }

    let events = Events::default();
    let router = Router::new().route("/leave", get(leave)).route("/static", get(unscoped));
    let builder = App::builder(events.clone(), Arc::default());
    let test = testing::client(builder, router, async |client, _| {
        client.get("/leave").await.assert_status_ok();
        client.get("/static").await.assert_status_ok();
    });
    test.await.unwrap();
    assert_eq!(events.take(), ["spawned", "held", "'static", "primary released"]);
}

#[tokio::test]
async fn a_derived_extractor_gathers_ours_and_axums_and_keeps_their_rejections() {
    #[derive(Extract)]
    struct Context<'a> {
        primary: app::Primary<'a>,
        cache: Option<app::Cache<'a>>,
        counter: app::Counter<'a>,
        id: Path<u32>,
    }

    #[derive(Extract)]
    struct Mailing<'a>(Context<'a>, app::Mailer<'a>);

    async fn show(mut context: Context<'_>) -> String {
        *context.counter += *context.id;
        format!("{} {:?} {}", *context.primary, context.cache, *context.counter)
    }

    async fn mail(Mailing(context, mailer): Mailing<'_>) -> String {
        format!("{} {}", *context.id, *mailer)
    }

    let router = || Router::new().route("/show/{id}", get(show)).route("/mail/{id}", get(mail));
    let test = testing::client(app(), router(), async |client, _| {
        client.get("/show/7").await.assert_text("writer None 7");
        client.get("/show/seven").await.assert_status_bad_request();
        client.get("/mail/7").await.assert_status_service_unavailable();
    });
    test.await.unwrap();
    let test = testing::client(app().with_mailer("fake"), router(), async |client, _| {
        client.get("/mail/7").await.assert_text("7 fake");
    });
    test.await.unwrap();
}

#[tokio::test]
async fn a_router_state_of_ones_own_serves_handlers_and_middleware() {
    #[derive(Clone)]
    struct Api {
        app: Link<App>,
        version: &'static str,
    }

    impl RouterState for Api {
        type Root = App;

        fn link(&self) -> Link<App> {
            self.app
        }
    }

    async fn describe(State(api): State<Api>, primary: app::Primary<'_>) -> String {
        format!("{} {}", api.version, *primary)
    }

    async fn stamp(replica: app::Replica<'_>, request: Request, next: Next) -> Response {
        let mut response = next.run(request).await;
        response.headers_mut().append("via", replica.parse().unwrap());
        response
    }

    let router = |app| {
        let api = Api { app, version: "v2" };
        Router::new()
            .route("/", get(describe))
            .layer(from_fn_with_state(api.clone(), stamp))
            .layer(from_fn_with_state(app, stamp))
            .with_state(api)
    };
    let test = testing::client_with(app(), router, async |client, _| client.get("/").await);
    let response = test.await.unwrap();
    response.assert_text("v2 writer");
    assert_eq!(Vec::from_iter(response.headers().get_all("via")), ["reader", "reader"]);
}

#[tokio::test]
async fn a_generic_structs_extractors_take_its_parameters() {
    #[lifespan]
    struct Holder<T: ToString + Send + Sync + 'static> {
        #[input]
        value: T,
    }

    async fn show<T: ToString + Send + Sync + 'static>(value: holder::Value<'_, T>) -> String {
        value.to_string()
    }

    let router = Router::new().route("/", get(show::<u8>));
    let test = testing::client(Holder::builder(7_u8), router, async |client, _| {
        client.get("/").await.assert_text("7");
    });
    test.await.unwrap();
}
