//! What `axum::serve` takes, a lifespan server takes too.

use std::convert::Infallible;
use std::net::SocketAddr;

use axum::body::HttpBody;
use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, Request, State};
use axum::handler::HandlerWithoutStateExt;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Router, ServiceExt as _};
use lifespan::axum::Server;
use lifespan::{Handle, Link, Peer, RouterState};
use lifespan_tests::client::{self, Http1, Http2, tcp};
use tower::service_fn;
use tower::util::MapRequest;

use crate::app::{ANY_PORT, App, Served, app, router};

async fn start(server: Server<App>) -> Served {
    Served::start(|listeners| server.on_listen(listeners.tell())).await
}

async fn body_of(server: Server<App>, path: &str) -> String {
    let served = start(server).await;
    let response = client::get(served.address(), path).await.unwrap();
    served.stop().await;
    response.body
}

async fn hello() -> &'static str {
    "hello"
}

#[tokio::test]
async fn a_router_answers_http1_and_http2_on_one_port() {
    let served = start(Server::new(ANY_PORT, router())).await;
    assert_eq!(client::get(served.address(), "/").await.unwrap().body, "notes");
    let client = Http2::connect(served.address()).await.unwrap();
    assert_eq!(client.get("/").await.unwrap().body, "notes");
    assert_eq!(client.get("/missing").await.unwrap().status, 404);
    served.stop().await;
}

#[tokio::test]
async fn routers_method_routers_handlers_and_their_make_services_are_served() {
    let plain = || Router::new().route("/", get(hello));
    let by_hand = service_fn(async |_: Request| Ok::<_, Infallible>("hello".into_response()));
    for server in [
        Server::with(ANY_PORT, move |_| plain()),
        Server::with(ANY_PORT, move |_| plain().into_make_service()),
        Server::with(ANY_PORT, |_| get(hello)),
        Server::with(ANY_PORT, |_| get(hello).into_make_service()),
        Server::with(ANY_PORT, |_| hello.into_service()),
        Server::with(ANY_PORT, |_| hello.into_make_service()),
        Server::with(ANY_PORT, move |_| by_hand),
    ] {
        assert_eq!(body_of(server, "/").await, "hello");
    }
}

#[tokio::test]
async fn middleware_around_the_router_rewrites_the_path_before_routing() {
    fn wrapped(link: Link<App>) -> MapRequest<Router, fn(Request) -> Request> {
        MapRequest::new(router().with_state(link), |mut request| {
            *request.uri_mut() = "/".parse().unwrap();
            request
        })
    }
    assert_eq!(body_of(Server::with(ANY_PORT, wrapped), "/old").await, "notes");
    let made = |link| wrapped(link).into_make_service_with_connect_info::<SocketAddr>();
    assert_eq!(body_of(Server::with(ANY_PORT, made), "/old").await, "notes");
}

#[tokio::test]
async fn connect_info_is_the_clients_address() {
    let show = async |ConnectInfo(address): ConnectInfo<SocketAddr>| address.to_string();
    let router = Router::new().route("/", get(show));
    let service = router.into_make_service_with_connect_info::<SocketAddr>();
    let served = start(Server::with(ANY_PORT, |_| service)).await;

    let (one, two) = (tcp(served.address()).await.unwrap(), tcp(served.address()).await.unwrap());
    let own = [&one, &two].map(|stream| stream.local_addr().unwrap().to_string());
    let over_http1 = Http1::over(one).get("/").await.unwrap().body;
    let over_http2 = Http2::over(two).await.unwrap().get("/").await.unwrap().body;
    assert_eq!([over_http1, over_http2], own);
    served.stop().await;
}

#[tokio::test]
async fn a_connect_info_of_the_users_is_made_from_the_peer() {
    #[derive(Clone)]
    struct Port(u16);
    impl Connected<Peer> for Port {
        fn connect_info(peer: Peer) -> Self {
            Self(peer.local_addr().unwrap().port())
        }
    }

    let show = async |ConnectInfo(Port(port)): ConnectInfo<Port>| port.to_string();
    let service = Router::new().route("/", get(show)).into_make_service_with_connect_info::<Port>();
    let served = start(Server::with(ANY_PORT, |_| service)).await;
    let body = client::get(served.address(), "/").await.unwrap().body;
    assert_eq!(body, served.address().port().to_string());
    served.stop().await;
}

#[tokio::test]
async fn middleware_and_a_state_of_the_users_reach_fields() {
    #[derive(Clone)]
    struct Api(Link<App>, &'static str);
    impl RouterState for Api {
        type Root = App;
        fn link(&self) -> Link<App> {
            self.0
        }
    }
    async fn sign(db: app::Db<'_>, request: Request, next: Next) -> impl IntoResponse + use<> {
        let response: Response = next.run(request).await;
        ([("served-by", db.to_string())], response)
    }
    async fn version(api: State<Api>, db: app::Db<'_>) -> String {
        format!("{} {}", *db, api.0.1)
    }

    let served = start(Server::with(ANY_PORT, |link| {
        let router = Router::new().route("/", get(version));
        router.layer(from_fn_with_state(link, sign)).with_state::<()>(Api(link, "v2"))
    }))
    .await;
    let response = client::get(served.address(), "/").await.unwrap();
    assert_eq!((&*response.body, response.header("served-by")), ("notes v2", Some("notes")));
    served.stop().await;
}

#[tokio::test]
async fn the_async_form_builds_from_the_state() {
    let server = Server::<App>::with_async(async |app| {
        let listener = tokio::net::TcpListener::bind(ANY_PORT).await?;
        let router = Router::new().nest(&format!("/{}", app.db()), router());
        Ok((listener, router.with_state::<()>(Handle::link(&app))))
    });
    assert_eq!(body_of(server, "/notes").await, "notes");
}

#[tokio::test]
async fn an_error_or_a_panic_while_building_fails_the_start() {
    let failing = Server::<App>::with_async(async |app| {
        Ok((("127.0.0.1", app.db().parse::<u16>()?), Router::<()>::new()))
    });
    let panicking = Server::with(ANY_PORT, |_| Router::<()>::new().route("no slash", get(hello)));
    for (server, cause) in [(failing, "invalid digit"), (panicking, "must start with a `/`")] {
        let (report, story) = start(server).await.failure().await;
        assert!(report.contains(cause), "{report}");
        assert_eq!(story, ["db released"]);
    }
}

#[tokio::test]
async fn bodies_continue_and_pipelining_work_as_in_hyper() {
    let echo = Router::new().route("/", post(async |body: String| body));
    let served = start(Server::new(ANY_PORT, echo)).await;
    let mut client = Http1::connect(served.address()).await.unwrap();

    let large = "x".repeat(1 << 20);
    assert!(client.post("/", "text/plain", &large).await.unwrap().body == large);
    assert_eq!(client.post("/", "text/plain", "").await.unwrap().body, "");

    let head = "POST / HTTP/1.1\r\nhost: test\r\ncontent-length: 3\r\n";
    client.send(format!("{head}expect: 100-continue\r\n\r\n")).await.unwrap();
    assert_eq!(client.head().await.unwrap().status, 100);
    client.send(format!("one{head}\r\ntwo")).await.unwrap();
    assert_eq!(client.response().await.unwrap().body, "one");
    assert_eq!(client.response().await.unwrap().body, "two");
    served.stop().await;
}

#[tokio::test]
async fn a_bare_service_sees_the_requests_length_and_its_response_gets_one() {
    let measure = service_fn(async |request: Request| {
        let length = request.body().size_hint().exact();
        Ok::<_, Infallible>(format!("{length:?}").into_response())
    });
    let served = start(Server::with(ANY_PORT, move |_| measure)).await;
    let mut client = Http1::connect(served.address()).await.unwrap();
    let response = client.post("/", "text/plain", "four").await.unwrap();
    assert_eq!((response.header("content-length"), &*response.body), (Some("7"), "Some(4)"));
    served.stop().await;
}

#[tokio::test]
async fn a_response_that_may_have_no_body_gets_none_over_http2() {
    let service = service_fn(async |request: Request| {
        let status = StatusCode::from_bytes(&request.uri().path().as_bytes()[1..]).unwrap();
        Ok::<_, Infallible>((status, "body").into_response())
    });
    let served = start(Server::with(ANY_PORT, move |_| service)).await;
    let client = Http2::connect(served.address()).await.unwrap();
    let head = hyper::Request::head("http://test/200").body("".into()).unwrap();
    let response = client.send(head).await.unwrap();
    assert_eq!((response.header("content-length"), &*response.body), (Some("4"), ""));
    for path in ["/204", "/304"] {
        assert_eq!(client.get(path).await.unwrap().body, "");
    }
    served.stop().await;
}
