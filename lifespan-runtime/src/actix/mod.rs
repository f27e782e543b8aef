//! Serving an actix-web app.
//!
//! A field's extractor, `Handle<'_, AppState>`, [`Link`](crate::Link) and [`Stop`](crate::Stop) work
//! in any handler or middleware of an app that a [`Server`] runs, or that was given to [`attach`].
//!
//! ```
//! use actix_web::{App, web};
//! use lifespan::actix::Server;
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
//! let server = Server::new("127.0.0.1:0", || App::new().route("/", web::get().to(hello))).probes();
//! AppState::builder("notes".into())
//! #   .stop_on(tokio::time::sleep(std::time::Duration::from_millis(20)))
//!     .serve(server)
//!     .await
//! # }
//! ```

mod app;
mod connection;
mod download;
mod extract;
mod half_close;
mod per_request;
mod protocol;
mod reset;
mod respond;
mod server;
mod settings;
mod upload;
mod worker;

pub use self::app::{Endpoint, attach};
pub use self::server::Server;
