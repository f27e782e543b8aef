//! Fields, the state, links and derived structs as arguments of a handler.

use actix_web::App;
use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::middleware::{Next, from_fn};
use actix_web::test::{TestRequest, call_service, init_service};
use actix_web::web::{self, get, post};
use lifespan::actix::{Server, attach};
use lifespan::{Extract, Handle, Link, Stop, lifespan};
use lifespan_tests::client::Http1;

use crate::support::{ANY_PORT, serve};

#[lifespan]
struct Till {
    #[input]
    currency: &'static str,
}

#[lifespan]
struct Shop {
    #[input]
    name: &'static str,
    #[resource(acquire = "Ada")]
    owner: &'static str,
    #[resource(acquire = 10, when = *name == "books")]
    discount: Option<u8>,
    #[mount(with = Till::builder("EUR"))]
    till: Till,
}

#[lifespan]
struct Street {
    #[mount(with = Shop::builder("bread"))]
    shop: Shop,
}

#[lifespan]
struct Mall {
    #[mount(with = Shop::builder("books"))]
    books: Shop,
    #[mount(with = Shop::builder("music"))]
    music: Shop,
}

async fn name(name: shop::Name<'_>) -> &'static str {
    *name
}

async fn currency(currency: till::Currency<'_>) -> &'static str {
    *currency
}

#[tokio::test]
async fn a_handler_takes_fields_the_state_a_link_and_the_stop() {
    async fn all(
        name: shop::Name<'_>,
        owner: shop::Owner<'_>,
        state: Handle<'_, Shop>,
        link: Link<Shop>,
        stop: Stop,
    ) -> String {
        let linked = *link.get().unwrap().owner();
        format!("{} {} {} {linked} {}", *name, *owner, state.name(), stop.is_requested())
    }
    let server = Server::new(ANY_PORT, || App::new().route("/", get().to(all)));
    let served = serve(Shop::builder("books"), server).await;
    assert_eq!(served.get("/").await.body, "books Ada books Ada false");
}

#[tokio::test]
async fn an_absent_field_is_none_or_a_503() {
    async fn optional(discount: Option<shop::Discount<'_>>) -> String {
        format!("{discount:?}")
    }
    async fn required(discount: shop::Discount<'_>) -> String {
        discount.to_string()
    }
    let app = || App::new().route("/optional", get().to(optional)).route("/", get().to(required));

    let present = serve(Shop::builder("books"), Server::new(ANY_PORT, app)).await;
    assert_eq!(present.text("/optional").await, (200, "Some(10)".into()));
    assert_eq!(present.text("/").await, (200, "10".into()));

    let absent = serve(Shop::builder("music"), Server::new(ANY_PORT, app)).await;
    assert_eq!(absent.text("/optional").await, (200, "None".into()));
    assert_eq!(absent.text("/").await, (503, "an optional resource is unavailable".into()));
}

#[tokio::test]
async fn middleware_takes_fields() {
    async fn sign(
        owner: shop::Owner<'_>,
        request: ServiceRequest,
        next: Next<impl MessageBody>,
    ) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
        let mut response = next.call(request).await?;
        response.headers_mut().insert("owner".parse().unwrap(), owner.parse().unwrap());
        Ok(response)
    }
    let app = || App::new().wrap(from_fn(sign)).route("/", get().to(name));
    let served = serve(Shop::builder("books"), Server::new(ANY_PORT, app)).await;
    assert_eq!(served.get("/").await.header("owner"), Some("Ada"));
}

#[tokio::test]
async fn the_extractors_of_a_child_and_a_grandchild_work_in_the_parents_app() {
    let app = || App::new().route("/child", get().to(name)).route("/grand", get().to(currency));
    let served = serve(Street::builder(), Server::new(ANY_PORT, app)).await;
    assert_eq!(served.get("/child").await.body, "bread");
    assert_eq!(served.get("/grand").await.body, "EUR");
}

#[tokio::test]
async fn a_type_mounted_twice_needs_a_scope_that_says_which() {
    let server = Server::with(ANY_PORT, |link: Link<Mall>| {
        let shop = |path, link| web::scope(path).app_data(link).route("", get().to(name));
        App::new()
            .service(shop("/books", link.mount::<mall::Books>()))
            .service(shop("/music", link.mount::<mall::Music>()))
            .route("/either", get().to(name))
    });
    let served = serve(Mall::builder(), server).await;
    assert_eq!(served.get("/books").await.body, "books");
    assert_eq!(served.get("/music").await.body, "music");
    assert_eq!(served.text("/either").await, (500, "the app has no link to this state".into()));
}

#[tokio::test]
async fn the_extractor_of_another_lifespan_is_a_500() {
    let server = Server::new(ANY_PORT, || App::new().route("/", get().to(name)));
    let served = serve(Till::builder("EUR"), server).await;
    assert_eq!(served.get("/").await.status, 500);
}

#[derive(Extract)]
struct Order<'a> {
    name: shop::Name<'a>,
    discount: Option<shop::Discount<'a>>,
    amount: web::Path<u32>,
}

#[tokio::test]
async fn a_derived_struct_mixes_handles_with_actix_extractors_and_leaves_the_body_to_others() {
    async fn order(order: Order<'_>, body: String) -> String {
        format!("{} {:?} {} {body}", *order.name, order.discount, order.amount)
    }
    let server = Server::new(ANY_PORT, || App::new().route("/{amount}", post().to(order)));
    let served = serve(Shop::builder("books"), server).await;
    let mut client = Http1::connect(served.address).await.unwrap();
    let placed = client.post("/3", "text/plain", "please").await.unwrap();
    assert_eq!(placed.body, "books Some(10) 3 please");
    // The rejection is the field's own.
    assert_eq!(client.post("/three", "text/plain", "").await.unwrap().status, 404);
}

/// It has no lifetime, and a field that axum cannot extract.
#[derive(Extract)]
struct Letter(Stop, web::Bytes);

/// And this one has a field that actix-web cannot extract.
#[derive(Extract)]
#[expect(dead_code, reason = "it only has to compile")]
struct ForAxum(axum::extract::RawQuery);

#[tokio::test]
async fn a_derived_struct_can_read_the_body() {
    async fn echo(Letter(stop, body): Letter) -> web::Bytes {
        assert!(!stop.is_requested());
        body
    }
    let server = Server::new(ANY_PORT, || App::new().route("/", post().to(echo)));
    let served = serve(Till::builder("EUR"), server).await;
    let mut client = Http1::connect(served.address).await.unwrap();
    assert_eq!(client.post("/", "text/plain", "dear").await.unwrap().body, "dear");
}

#[tokio::test]
async fn an_attached_app_keeps_nothing_alive_and_answers_503_after_the_stop() {
    let running = Shop::builder("books").start().await.unwrap();
    let app = App::new().route("/name", get().to(name)).route("/currency", get().to(currency));
    let app = init_service(attach(app, Handle::link(&running.handle()))).await;
    let status =
        async |path| call_service(&app, TestRequest::with_uri(path).to_request()).await.status();
    assert_eq!([status("/name").await, status("/currency").await], [200, 200]);
    running.shutdown().await.unwrap();
    assert_eq!([status("/name").await, status("/currency").await], [503, 503]);
}

#[tokio::test]
async fn an_app_that_was_not_attached_answers_500() {
    let app = init_service(App::new().route("/", get().to(name))).await;
    assert_eq!(call_service(&app, TestRequest::get().to_request()).await.status(), 500);
}

#[derive(Extract)]
struct Pair<'a, T> {
    first: shop::Name<'a>,
    again: shop::Name<'a>,
    other: T,
}

#[tokio::test]
async fn a_derived_struct_may_be_generic_and_nested() {
    async fn names(pair: Pair<'_, Pair<'_, till::Currency<'_>>>) -> String {
        format!("{} {} {}", *pair.first, *pair.other.again, *pair.other.other)
    }
    let server = Server::new(ANY_PORT, || App::new().route("/", get().to(names)));
    assert_eq!(serve(Shop::builder("books"), server).await.get("/").await.body, "books books EUR");
}
