//! What a server needs in order to join [`Builder::serve`](crate::Builder::serve).
//!
//! The library's own servers are built on this. A server implements [`Servers`], binds when it is
//! asked to, and runs its connections through the [`ServerContext`], so that the stop can wait for
//! them and drop those that overrun before anything is released.
//!
//! ```
//! # #[cfg(feature = "_http")] {
//! use lifespan::server::ServerSet;
//! use lifespan::{Address, Servers, lifespan};
//! use tokio::io::AsyncWriteExt;
//!
//! #[lifespan]
//! struct App {
//!     #[input]
//!     motto: String,
//! }
//!
//! struct Motto(Address);
//!
//! impl Servers<App> for Motto {
//!     fn add_to(self, set: &mut ServerSet<App>) {
//!         set.add(async move |link, context| {
//!             Ok(self.0.bind().await?.serve(context.clone(), move |mut socket, _peer| {
//!                 context.spawn(async move {
//!                     let Ok(app) = link.get() else { return };
//!                     let _ = socket.write_all(app.motto().as_bytes()).await;
//!                 });
//!             }))
//!         });
//!     }
//! }
//!
//! # tokio::runtime::Runtime::new().unwrap().block_on(async {
//! App::builder("Last in, first out.".into())
//! #   .stop_on(tokio::time::sleep(std::time::Duration::from_millis(20)))
//!     .serve(Motto("127.0.0.1:0".into()))
//!     .await
//! # }).unwrap() }
//! ```

mod context;
mod control;
#[cfg(feature = "_http")]
mod listen;
mod requests;
#[cfg(feature = "_http")]
mod scope;
mod set;

pub use self::context::{ServerContext, WorkGuard};
pub(crate) use self::control::ServerControl;
#[cfg(feature = "_http")]
pub(crate) use self::listen::AcceptSettings;
#[cfg(feature = "_hyper")]
pub(crate) use self::listen::ForeignListener;
#[cfg(feature = "actix")]
pub(crate) use self::listen::Migrating;
#[cfg(feature = "_http")]
pub(crate) use self::listen::inherited;
#[cfg(feature = "_http")]
pub use self::listen::{Address, ListenSocket, Peer, Socket};
#[cfg(any(feature = "_hyper", feature = "actix"))]
pub(crate) use self::listen::{Idleness, Keepalive, Occupant, write_to};
pub use self::requests::RequestGuard;
pub(crate) use self::set::ServerSpec;
pub use self::set::{Listening, ServerSet, Servers};
#[cfg(feature = "_http")]
pub use crate::per_request::{RequestScope, ScopedResponse};
pub use crate::report::DropCause;
