//! Serving an axum router.
//!
//! A field's extractor, `Handle<'_, AppState>` and [`Stop`](crate::Stop) work in any handler or
//! middleware whose router state is a [`RouterState`](crate::RouterState).
//!
//! ```
//! use axum::{Router, routing::get};
//! use lifespan::axum::Server;
//! use lifespan::lifespan;
//!
//! #[lifespan]
//! struct AppState {
//!     #[input]
//!     name: String,
//! }
//!
//! async fn hello(name: app_state::Name<'_>) -> String {
//!     format!("Hello from {}", *name)
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
//! let server = Server::new("127.0.0.1:0", Router::new().route("/", get(hello))).probes();
//! AppState::builder("notes".into())
//! #   .stop_on(tokio::time::sleep(std::time::Duration::from_millis(20)))
//!     .serve(server)
//!     .await
//! # }
//! ```

#[cfg(feature = "aide")]
mod aide;
mod extract;
mod server;

pub use self::server::Server;
pub use crate::http::hyper::{
    Connect, ForEveryConnection, IntoConnect, MadePerConnection, PerRequestLayer, PerRequestService,
};
