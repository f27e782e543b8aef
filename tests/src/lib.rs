//! What the integration tests share.

pub mod client;
#[cfg(doctest)]
mod docs;
mod events;
pub mod examples;
pub mod grpc;
#[cfg(unix)]
pub mod process;

use std::time::Duration;

pub use self::events::Events;

/// How long a test waits for something that should happen, on however busy a machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Awaits `event`, and fails the test if that takes longer than [`PATIENCE`].
pub async fn soon<T>(what: &str, event: impl Future<Output = T>) -> T {
    let output = tokio::time::timeout(PATIENCE, event).await;
    output.unwrap_or_else(|_| panic!("waited {PATIENCE:?} for {what}"))
}
