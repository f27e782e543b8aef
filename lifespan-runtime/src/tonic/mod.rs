//! Serving gRPC with tonic.
//!
//! A service keeps a [`Link`](crate::Link), and its methods ask that for handles:
//! [`get`](crate::Link::get) for the whole state, [`field`](crate::Link::field) for one field, and
//! [`per_request`](crate::Link::per_request). Each borrows from the service, so moving one into
//! `tokio::spawn` or a response stream does not compile, and `?` turns their error into a `Status`.
//!
//! ```
//! use lifespan::tonic::Server;
//! use lifespan::{Link, lifespan};
//! use tonic::{Request, Response, Status};
//! # use tonic_health::pb::health_server::{Health as Greeter, HealthServer as GreeterServer};
//! # use tonic_health::pb::{HealthCheckRequest as Hello, HealthCheckResponse as Reply};
//!
//! #[lifespan]
//! struct AppState {
//!     #[input]
//!     name: String,
//! }
//!
//! struct Greetings(Link<AppState>);
//!
//! #[tonic::async_trait]
//! impl Greeter for Greetings {
//!     async fn check(&self, _: Request<Hello>) -> Result<Response<Reply>, Status> {
//!         let app = self.0.get()?;
//!         println!("Hello from {}", app.name());
//!         Ok(Response::new(Reply::default()))
//!     }
//! #   type WatchStream = tonic::codegen::BoxStream<Reply>;
//! #   async fn watch(&self, _: Request<Hello>) -> Result<Response<Self::WatchStream>, Status> {
//! #       Err(Status::unimplemented(""))
//! #   }
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
//! let server = Server::new("127.0.0.1:0", |link| GreeterServer::new(Greetings(link)));
//! AppState::builder("notes".into())
//! #   .stop_on(tokio::time::sleep(std::time::Duration::from_millis(20)))
//!     .serve(server)
//!     .await
//! # }
//! ```

mod calls;
mod concurrency;
mod deadline;
mod handles;
mod health;
#[cfg(feature = "testing")]
mod in_process;
mod server;

pub use self::calls::GrpcService;
pub use self::handles::RequestExtractor;
#[cfg(feature = "testing")]
pub(crate) use self::in_process::respond_in_process;
pub use self::server::Server;
pub use crate::http::hyper::Connect;
