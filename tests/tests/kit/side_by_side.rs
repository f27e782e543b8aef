//! Lifespans of one type in one process share nothing.

use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use lifespan::testing::{self, Fault, Inject};
use lifespan::{Action, Builder, Error, Handle, Link, Task, lifespan};
use tokio::sync::Barrier;

#[lifespan]
struct Tenant {
    #[input]
    id: usize,
    #[resource(acquire = format!("tenant {id}"), release = drop(name))]
    name: String,
    #[per_request(acquire = format!("ticket {id}"))]
    ticket: String,
    #[task(run = stop.await)]
    worker: Task,
}

async fn whoami(name: tenant::Name<'_>, ticket: tenant::Ticket<'_>) -> String {
    format!("{} {}", *name, *ticket)
}

/// Every third tenant fails its release. None stops before `all_up` lets it.
async fn tenant(id: usize, all_up: Arc<Barrier>) -> Result<Link<Tenant>, Error> {
    let mut builder = Builder::from(Tenant::builder(id));
    if id.is_multiple_of(3) {
        builder = builder.inject("name", Action::Release, Fault::Error);
    }
    testing::client(builder, Router::new().route("/", get(whoami)), async |client, app| {
        all_up.wait().await;
        client.get("/").await.assert_text(format!("tenant {id} ticket {id}"));
        Handle::link(&app)
    })
    .await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn five_hundred_are_up_at_once_and_each_sees_only_its_own() {
    let all_up = Arc::new(Barrier::new(500));
    let tenants: Vec<_> = (0..500).map(|id| tokio::spawn(tenant(id, all_up.clone()))).collect();
    let mut stale = Vec::new();
    for (id, tenant) in tenants.into_iter().enumerate() {
        match tenant.await.unwrap() {
            Ok(link) => stale.push(link),
            Err(error) => assert_eq!((id % 3, error.failures().len()), (0, 1), "{error}"),
        }
    }
    assert_eq!(stale.len(), 333);

    let newcomer = Tenant::builder(500).start().await.unwrap();
    assert!(stale.iter().all(|link| link.get().is_err()));
    newcomer.shutdown().await.unwrap();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_kit_installs_no_signal_handler() {
    use nix::sys::signal::Signal::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

    tenant(1, Arc::new(Barrier::new(1))).await.unwrap();
    testing::assert_unwinds(|| Tenant::builder(1)).await;

    // A handler is never removed, so one that was installed above is still listed.
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
    let caught = u64::from_str_radix(caught.trim(), 16).unwrap();
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        assert_eq!(caught >> (signal as i32 - 1) & 1, 0, "{signal} is caught");
    }
}
