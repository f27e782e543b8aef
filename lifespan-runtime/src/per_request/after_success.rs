//! Work that begins once a request has succeeded.

use std::fmt::Debug;
use std::panic::Location;

use super::PerRequest;
use crate::state::{Handle, Key, RequestKey};

impl<K: Key> Handle<'_, K> {
    /// Like [`spawn`](Self::spawn), once the request that has `value` has succeeded: its outcome is
    /// a success, and its per-request fields have been released without an error. Otherwise `work`
    /// is dropped without being called.
    ///
    /// The response does not wait for it. It also begins if the client leaves during the commit.
    ///
    /// ```
    /// use lifespan::{Handle, lifespan};
    ///
    /// #[lifespan]
    /// struct App {
    ///     #[input]
    ///     sender: String,
    ///     #[per_request(acquire = Vec::new(), release = println!("committing {tx:?}"))]
    ///     tx: Vec<String>,
    /// }
    ///
    /// async fn order(mut tx: app::Tx<'_>, sender: app::Sender<'_>, item: String) {
    ///     tx.push(item.clone());
    ///     Handle::spawn_after(&sender, &tx, async move |sender| println!("{} sends {item}", *sender));
    /// }
    /// # fn main() {}
    /// ```
    #[track_caller]
    pub fn spawn_after<F, Fut, R>(this: &Self, value: &PerRequest<'_, impl RequestKey>, work: F)
    where
        // The first bound keeps the handle inside the closure; the second names its future.
        F: for<'x> AsyncFnOnce(Handle<'x, K>) -> R + FnOnce(Handle<'static, K>) -> Fut,
        F: Send + 'static,
        Fut: Future<Output = R> + Send + 'static,
        R: Debug + Send + 'static,
    {
        value.request.after_success(this.spawn_later(Location::caller(), work));
    }
}
