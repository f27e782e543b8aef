//! What the files in `deploy/` rely on.

use std::time::Duration;

use nix::sys::signal::Signal;
use tempfile::TempDir;
use tokio::net::UnixDatagram;
use tokio::time::timeout;

use crate::support::Stack;

#[tokio::test]
async fn systemd_is_told_once_requests_are_answered() {
    let (stack, directory) = (Stack::migrated().await, TempDir::new().unwrap());
    let path = directory.path().join("notify");
    let systemd = UnixDatagram::bind(&path).unwrap();
    let replica = stack.notes().env("NOTIFY_SOCKET", path.display()).launch();

    let mut message = Vec::with_capacity(256);
    while !message.starts_with(b"READY=1") {
        message.clear();
        timeout(Duration::from_secs(60), systemd.recv_buf(&mut message)).await.unwrap().unwrap();
    }

    replica.create("ready").await;
}

#[tokio::test]
async fn under_kubernetes_a_request_that_comes_after_sigterm_is_answered_and_published() {
    let stack = Stack::migrated().await;
    let mut replica = stack.notes().env("KUBERNETES_SERVICE_HOST", "127.0.0.1").serve().await;

    replica.process.signal(Signal::SIGTERM);
    replica.reports(503, "pool", "up").await;
    let id = replica.create("still routed here").await;

    replica.process.exits_with(0).await;
    assert_eq!(stack.nats.notes().await, [(id, "still routed here".into())]);
}
