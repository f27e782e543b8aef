//! The test client for actix-web and for tonic.

use std::future::pending;
use std::time::Duration;

use actix_web::{App, HttpRequest, HttpResponse, web};
use axum::http::StatusCode;
use futures_util::{StreamExt, stream};
use lifespan::testing::{actix_client, tonic_client};
use lifespan::{Link, lifespan};
use lifespan_tests::Events;
use lifespan_tests::grpc::{Answer, Notes, NotesServer, Texts};
use sqlx::SqlitePool;
use tonic::client::Grpc;
use tonic::service::Routes;
use tonic::{Code, Request, Response, Status};
use tonic_prost::ProstCodec;

use crate::panic_of;

#[lifespan]
struct Shop {
    #[input]
    events: Events,
    #[resource(
        acquire = SqlitePool::connect("sqlite::memory:").await?,
        release = { db.close().await; events.push("close") },
    )]
    db: SqlitePool,
    #[per_request(acquire = request.uri.to_string(), release = events.push(format!("{path} {outcome:?}")))]
    path: String,
}

async fn echo(
    db: shop::Db<'_>,
    _: shop::Path<'_>,
    head: HttpRequest,
    body: String,
) -> HttpResponse {
    actix_web::rt::spawn(async {}).await.unwrap();
    let body: String = sqlx::query_scalar("select ?").bind(body).fetch_one(&*db).await.unwrap();
    let mut response = HttpResponse::Created();
    head.headers().get_all("tag").for_each(|tag| _ = response.append_header(("tag", tag)));
    response.body(body)
}

async fn trip(_: shop::Path<'_>) -> String {
    panic!("tripped")
}

fn app(_: Link<Shop>) -> App<impl lifespan::actix::Endpoint<actix_web::body::BoxBody>> {
    App::new().route("/echo", web::post().to(echo)).route("/trip", web::get().to(trip))
}

#[tokio::test]
async fn an_actix_app_answers_with_its_fields_and_its_pool_closes() {
    let events = Events::default();
    let test = actix_client(Shop::builder(events.clone()), app, async |client, _| {
        client.get("/nowhere").await.assert_status_not_found();
        let request = client.post("/echo?q=1").add_header("tag", "a").add_header("tag", "b");
        let response = request.text("apples").await;
        response.assert_status(StatusCode::CREATED).assert_text("apples");
        assert_eq!(Vec::from_iter(response.headers().get_all("tag")), ["a", "b"]);
    });
    test.await.unwrap();
    assert_eq!(events.take(), ["/echo?q=1 Status(201)", "close"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_actix_handlers_panic_fails_the_test_after_the_teardown() {
    let events = Events::default();
    let test = actix_client(Shop::builder(events.clone()), app, async |client, _| {
        client.get("/trip").await;
    });
    assert_eq!(panic_of(test).await, "tripped");
    assert_eq!(events.take()[1..], ["close"]);
}

struct Clerk(Link<Shop>);

#[tonic::async_trait]
impl Notes for Clerk {
    async fn add(&self, request: Request<String>) -> Answer<String> {
        let _path = self.0.per_request::<shop::Path>(&request).await?;
        match request.get_ref().as_str() {
            "refuse" => Err(Status::not_found("no such note")),
            "hang" => pending().await,
            "trip" => panic!("tripped"),
            text => Ok(Response::new(text.to_uppercase())),
        }
    }

    async fn follow(&self, request: Request<String>) -> Answer<Texts> {
        Ok(Response::new(stream::repeat(request.into_inner()).map(Ok).boxed()))
    }
}

fn service(link: Link<Shop>) -> NotesServer {
    NotesServer::new(Clerk(link))
}

/// What a generated client does.
async fn add(channel: &Routes, request: Request<String>) -> Result<String, Code> {
    let (mut grpc, path) = (Grpc::new(channel.clone()), "/notes.Notes/Add".parse().unwrap());
    let answer = grpc.unary(request, path, ProstCodec::default()).await;
    answer.map(Response::into_inner).map_err(|status| status.code())
}

#[tokio::test]
async fn a_grpc_service_answers_with_its_fields_its_streams_and_deadlines() {
    let events = Events::default();
    let test = tonic_client(Shop::builder(events.clone()), service, async |channel, _| {
        assert_eq!(add(&channel, Request::new("milk".into())).await.unwrap(), "MILK");
        assert_eq!(add(&channel, Request::new("refuse".into())).await, Err(Code::NotFound));
        assert_eq!(events.take(), ["/notes.Notes/Add Grpc(0)", "/notes.Notes/Add Grpc(5)"]);

        let mut late = Request::new("hang".into());
        late.set_timeout(Duration::from_millis(10));
        assert_eq!(add(&channel, late).await, Err(Code::DeadlineExceeded));

        let (mut grpc, path) = (Grpc::new(channel), "/notes.Notes/Follow".parse().unwrap());
        let codec = ProstCodec::<String, String>::default();
        let endless = grpc.server_streaming(Request::new("tea".into()), path, codec).await;
        assert_eq!(endless.unwrap().into_inner().message().await.unwrap().unwrap(), "tea");
    });
    test.await.unwrap();
    assert_eq!(events.take().last().unwrap(), "close");
}

#[tokio::test]
async fn a_grpc_methods_panic_fails_the_test_after_the_teardown() {
    let events = Events::default();
    let test = tonic_client(Shop::builder(events.clone()), service, async |channel, _| {
        add(&channel, Request::new("trip".into())).await
    });
    assert_eq!(panic_of(test).await, "tripped");
    assert_eq!(events.take()[1..], ["close"]);
}
