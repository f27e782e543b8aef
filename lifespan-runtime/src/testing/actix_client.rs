//! Requests to an actix-web app, without a socket.
//!
//! axum-test's own transport for actix-web has a runtime that runs only during a request. sqlx gives
//! a connection back in a task after it, so the pool would never close. Here the app runs beside the
//! test, on its runtime.

use actix_web::body::MessageBody;
use actix_web::dev::Service;
use actix_web::test::{TestRequest, init_service};
use actix_web::{App, HttpResponse};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::DefaultBodyLimit;
use axum_test::TestServer;
use futures_util::{FutureExt, StreamExt, stream};
use http::request::Parts;
use tokio::sync::{mpsc, oneshot};
use tokio::task::LocalSet;

use crate::actix::{Endpoint, attach};
use crate::builder::Builder;
use crate::http::hyper::Response;
use crate::report::Error;
use crate::state::{Handle, Lifespan, Link};

/// Like [`client`](super::client), for the actix-web `App` that `app` makes of the link.
///
/// # Errors
///
/// As for [`client`](super::client).
///
/// ```
/// use actix_web::{App, web};
/// use lifespan::{lifespan, testing};
///
/// #[lifespan]
/// struct Site {
///     #[input]
///     greeting: String,
/// }
///
/// async fn greet(greeting: site::Greeting<'_>) -> String {
///     greeting.to_string()
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
/// let app = |_link| App::new().route("/", web::get().to(greet));
/// testing::actix_client(Site::builder("Hello".into()), app, async |client, _| {
///     client.get("/").await.assert_text("Hello");
/// })
/// .await
/// # }
/// ```
pub async fn actix_client<A, T, B, R>(
    builder: impl Into<Builder<A>>,
    app: impl FnOnce(Link<A>) -> App<T>,
    test: impl AsyncFnOnce(&mut TestServer, Handle<'_, A>) -> R,
) -> Result<R, Error>
where
    A: Lifespan,
    T: Endpoint<B>,
    B: MessageBody + 'static,
    R: std::fmt::Debug,
{
    let body = async |state: Handle<'_, A>| {
        let link = Handle::link(&state);
        let service = &init_service(attach(app(link), link)).await;

        // The service is not `Send`, so the client's router only passes requests on to it.
        let (sender, mut requests) = mpsc::unbounded_channel();
        let pass_on = async move |head: Parts, body: Bytes| {
            let (answer, answered) = oneshot::channel();
            let _ = sender.send((head, body, answer));
            answered.await.expect("a request must be awaited within the test")
        };
        let router = Router::new().fallback(pass_on).layer(DefaultBodyLimit::disable());
        let mut client = TestServer::builder().mock_transport().build(router);

        let requests = stream::poll_fn(|cx| requests.poll_recv(cx));
        let serving = requests.for_each_concurrent(None, async |(head, body, mut answer)| {
            let responding = async {
                // Its `HttpRequest` is kept until the body is read, as on a server.
                match service.call(to_actix(head, body)).await {
                    Ok(response) => {
                        let (_request, response) = response.into_parts();
                        from_actix(response).await
                    }
                    Err(error) => from_actix(error.error_response()).await,
                }
            };
            tokio::select! {
                response = responding => drop(answer.send(response)),
                () = answer.closed() => {}
            }
        });
        tokio::select! {
            output = test(&mut client, state) => output,
            () = serving.then(|()| std::future::pending()) => unreachable!("it never ends"),
        }
    };
    builder.into().scope(async |state| LocalSet::new().run_until(body(state)).await).await
}

/// actix-web is on another version of `http`.
fn to_actix(head: Parts, body: Bytes) -> actix_http::Request {
    let method = head.method.as_str().parse().expect("it was a valid method");
    let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
    let mut request = TestRequest::with_uri(target).method(method);
    for (name, value) in &head.headers {
        request = request.append_header((name.as_str(), value.as_bytes()));
    }
    if body.is_empty() { request } else { request.set_payload(body) }.to_request()
}

async fn from_actix(response: HttpResponse) -> Response {
    let mut converted = http::Response::builder().status(response.status().as_u16());
    for (name, value) in response.headers() {
        converted = converted.header(name.as_str(), value.as_bytes());
    }
    let body = actix_web::body::to_bytes(response.into_body()).await;
    let body = body.unwrap_or_else(|error| panic!("the response's body failed: {error}"));
    converted.body(Body::from(body)).expect("it was a valid response")
}
