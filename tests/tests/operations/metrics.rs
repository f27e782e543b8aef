//! What Prometheus scrapes from a `ProbeServer`.

use std::future::pending;
use std::net::{SocketAddr, TcpListener};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use axum::Router;
use axum::routing::get;
use lifespan::axum::Server;
use lifespan::{BoxError, Handle, ProbeServer, Task, lifespan};
use lifespan_tests::client::{self, Http1};
use lifespan_tests::soon;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::sync::oneshot;

use crate::{fail, work};

fn fail_once(failed: &AtomicBool) -> Result<(), BoxError> {
    if failed.swap(true, SeqCst) { Ok(()) } else { fail("not yet") }
}

#[lifespan]
struct Scraped {
    #[input]
    failed: AtomicBool,

    #[resource(acquire = fail_once(failed)?, retry = 1)]
    db: (),

    #[task(run = work(1).await, every = "1h")]
    sweeper: Task,
}

fn listener() -> (SocketAddr, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    (listener.local_addr().unwrap(), listener)
}

/// Waits until a line starts with `sample`. The label of the app is written `APP` there.
async fn shows(scrape: impl AsyncFn() -> String, sample: &str) {
    let wanted = format!("lifespan_{}", sample.replace("APP", r#"app="Scraped""#));
    soon(&wanted, async {
        while !scrape().await.lines().any(|line| line.starts_with(&wanted)) {
            work(10).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_scrape_follows_the_run_from_its_start_to_a_dropped_request() {
    // Local to this thread, which runs all of this test's tasks.
    let recorder = PrometheusBuilder::new().build_recorder();
    let _installed = metrics::set_default_local_recorder(&recorder);
    let prometheus: PrometheusHandle = recorder.handle();
    let rendered = prometheus.clone();
    let routes = Router::new().route("/metrics", get(async move || rendered.render()));

    let ((address, public), (probes, private)) = (listener(), listener());
    let server = Server::new(public, Router::new().route("/hang", get(pending::<()>)));
    let (stop, stopped) = oneshot::channel::<()>();
    let builder = Scraped::builder(false.into()).stop_on(stopped);
    let run = tokio::spawn(builder.serve((server, ProbeServer::new(private).routes(routes))));

    let scrape = async || client::get(probes, "/metrics").await.unwrap().body;
    let mut hanging = Http1::connect(address).await.unwrap();
    hanging.send_get("/hang").await.unwrap();
    for sample in [
        r#"phase{APP,phase="ready"} 1"#,
        r#"phase{APP,phase="starting"} 0"#,
        r#"field_status{APP,field="db",status="up"} 1"#,
        r#"field_status{APP,field="db",status="starting"} 0"#,
        r#"step_duration_seconds_count{APP,field="db",action="acquire",result="ok"} 1"#,
        r#"step_duration_seconds_count{APP,field="db",action="acquire",result="error"} 1"#,
        r#"retries_total{APP,field="db",action="acquire"} 1"#,
        r#"failures_total{APP,field="db",action="acquire"} 1"#,
        r#"task_runs_total{APP,field="sweeper",result="ok"} 1"#,
        r#"task_last_success_timestamp_seconds{APP,field="sweeper"} 1"#,
        r#"task_next_run_timestamp_seconds{APP,field="sweeper"} 1"#,
        "requests_in_flight{APP} 1",
    ] {
        shows(scrape, sample).await;
    }

    drop(stop);
    shows(scrape, r#"phase{APP,phase="stopping"} 1"#).await;
    drop(hanging);
    run.await.unwrap().unwrap();
    for sample in [r#"requests_dropped_total{APP,cause="stop"} 1"#, "requests_in_flight{APP} 0"] {
        shows(async || prometheus.render(), sample).await;
    }
}

#[tokio::test(start_paused = true)]
async fn attempts_in_the_background_count_as_retries_and_a_failed_reload_does_not() {
    fn fail_thrice(attempts: &AtomicUsize) -> Result<(), BoxError> {
        if attempts.fetch_add(1, SeqCst) < 3 { fail("not yet") } else { Ok(()) }
    }

    #[lifespan]
    struct Search {
        #[input]
        attempts: AtomicUsize,
        #[resource(acquire = fail_thrice(attempts)?)]
        index: (),
    }

    #[lifespan]
    struct App {
        #[input]
        attempts: AtomicUsize,
        #[input]
        was_read: AtomicBool,
        #[resource(acquire = if was_read.swap(true, SeqCst) { fail("gone")? }, reload)]
        config: (),
        #[resource(acquire = fail_thrice(attempts)?, on_error = degrade)]
        cache: Option<()>,
        #[mount(with = Search::builder(0.into()), on_error = degrade)]
        search: Option<Search>,
    }

    let recorder = PrometheusBuilder::new().build_recorder();
    let _installed = metrics::set_default_local_recorder(&recorder);
    let heal_and_reload = async |app: Handle<'_, App>| {
        work(60_000).await;
        Handle::link(&app).reload().await.unwrap_err();
    };
    App::builder(0.into(), false.into()).scope(heal_and_reload).await.unwrap();

    let scraped = recorder.handle().render();
    let mut retries: Vec<_> =
        scraped.lines().filter_map(|line| line.strip_prefix("lifespan_retries_total")).collect();
    retries.sort_unstable();
    assert_eq!(
        retries,
        [
            r#"{app="App",field="cache",action="acquire"} 3"#,
            r#"{app="App",field="search.index",action="acquire"} 3"#,
        ]
    );
}
