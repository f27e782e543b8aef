//! Ties a user's `App` to a lifespan, and erases its type so that the rest is compiled once.

use actix_http::{Request, Response};
use actix_service::{IntoServiceFactory, ServiceExt, boxed};
use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{AppConfig, ServiceFactory, ServiceRequest, ServiceResponse};
use actix_web::{App, Error};
use futures_util::future::{Either, LocalBoxFuture};

use super::extract::Root;
use super::per_request;
use crate::state::{Lifespan, Link};

/// Makes extractors and `#[per_request]` fields work in `app`.
///
/// [`Server`](super::Server) does this itself. Call it for `actix_web::test`, or for a server of
/// your own, after the last `wrap`.
///
/// ```
/// use actix_web::{App, test, web};
/// use lifespan::{Handle, lifespan};
///
/// #[lifespan]
/// struct AppState {
///     #[input]
///     name: String,
/// }
///
/// async fn hello(name: app_state::Name<'_>) -> String {
///     format!("Hello from {}", *name)
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
/// AppState::builder("notes".into())
///     .scope(async |state| {
///         let app = App::new().route("/", web::get().to(hello));
///         let app = test::init_service(lifespan::actix::attach(app, Handle::link(&state))).await;
///         let body = test::call_and_read_body(&app, test::TestRequest::get().to_request()).await;
///         assert_eq!(body, "Hello from notes");
///     })
///     .await
/// # }
/// ```
pub fn attach<A, T, B>(app: App<T>, link: Link<A>) -> App<impl Endpoint<BoxBody>>
where
    A: Lifespan,
    T: Endpoint<B>,
    B: MessageBody + 'static,
{
    let per_request = link.slot.access().is_none_or(|run| run.fields.plan.needs_request_scope());
    app.app_data(link).app_data(Root::new(link)).wrap_fn(move |request, service| {
        if per_request {
            Either::Left(Box::pin(per_request::call(request, service)))
        } else {
            Either::Right(per_request::call_boxing_body(request, service))
        }
    })
}

/// Short for what actix-web asks of the `T` in `App<T>`.
pub trait Endpoint<B>:
    ServiceFactory<
        ServiceRequest,
        Config = (),
        Response = ServiceResponse<B>,
        Error = Error,
        InitError = (),
    > + 'static
{
}

impl<T, B> Endpoint<B> for T where
    T: ServiceFactory<
            ServiceRequest,
            Config = (),
            Response = ServiceResponse<B>,
            Error = Error,
            InitError = (),
        > + 'static
{
}

pub(super) type Service = boxed::BoxService<Request, Response<BoxBody>, Error>;

type Building = LocalBoxFuture<'static, Result<Service, ()>>;

/// Builds the app for one worker, on that worker's thread.
pub(super) type Build = Box<dyn FnOnce(AppConfig) -> Building + Send>;

/// Gives a [`Build`] for each worker.
pub(super) type Factory = Box<dyn Fn() -> Build + Send>;

pub(super) fn factory<A, T, B>(
    link: Link<A>,
    app: impl Fn(Link<A>) -> App<T> + Clone + Send + 'static,
) -> Factory
where
    A: Lifespan,
    T: Endpoint<B>,
    B: MessageBody + 'static,
{
    Box::new(move || {
        let app = app.clone();
        Box::new(move |config| {
            let service = attach(app(link), link).into_factory().new_service(config);
            Box::pin(async { Ok(boxed::service(service.await?.map(Response::from))) })
        })
    })
}
