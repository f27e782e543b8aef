//! A gRPC service that does what the text of each call says.

use std::future::pending;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http_body_util::Full;
use lifespan::tonic::Server;
use lifespan::{Handle, Link, Peer};
use lifespan_tests::grpc::{Answer, Notes, NotesClient, NotesServer, SERVICE_NAME, Texts};
use prost::Message;
use tonic::{Request, Response, Status, Streaming};

use crate::app::{ANY_PORT, App, Served, app};

pub fn service(link: Link<App>) -> NotesServer {
    NotesServer::new(Scripted(link))
}

pub fn server() -> Server<App> {
    Server::new(ANY_PORT, service).health([SERVICE_NAME])
}

pub async fn start() -> (Served, NotesClient) {
    let served = Served::start(|listeners| server().on_listen(listeners.tell())).await;
    let client = NotesClient::connect(served.address()).await;
    (served, client)
}

/// A call for a plain HTTP/2 client, which enforces no deadline and interprets no status.
pub fn raw_call(method: &str, text: &str) -> hyper::Request<Full<Bytes>> {
    let message = text.to_owned().encode_to_vec();
    let length = u32::try_from(message.len()).unwrap().to_be_bytes();
    hyper::Request::post(format!("http://test/{SERVICE_NAME}/{method}"))
        .header("content-type", "application/grpc")
        .body([&[0], &length[..], &message].concat().into())
        .unwrap()
}

struct Scripted(Link<App>);

#[tonic::async_trait]
impl Notes for Scripted {
    async fn add(&self, request: Request<String>) -> Answer<String> {
        let state = self.0.get()?;
        let story = state.story();
        let (tx, script) = match request.get_ref().strip_prefix("in a transaction, ") {
            Some(script) => (Some(self.0.per_request::<app::Tx>(&request).await?), script),
            None => (None, request.get_ref().as_str()),
        };
        let _tx = tx.map(|mut tx| {
            tx.push(script.to_owned());
            tx
        });
        let answer = match script {
            "db" => self.0.field::<app::Db>()?.to_string(),
            "cache" => self.0.field::<app::Cache>()?.to_string(),
            "again" => self.0.per_request::<app::Tx>(&request).await?.join(""),
            "ends" => format!("{:?} {:?}", request.remote_addr(), request.local_addr()),
            "certificates" => {
                request.extensions().get::<Peer>().unwrap().certificates().len().to_string()
            }
            "refuse" => return Err(Status::already_exists("no")),
            "panic" => panic!("the secret bug"),
            "wait" => {
                let _call = story.on_drop("call over");
                story.tell("call began");
                story.until("go on").await;
                state.db().clone()
            }
            "spawn" => {
                Handle::spawn(&state, async |state| {
                    state.story().until("go on").await;
                    state.story().tell("work ended");
                });
                String::new()
            }
            other => other.to_owned(),
        };
        Ok(Response::new(answer))
    }

    async fn follow(&self, request: Request<String>) -> Answer<Texts> {
        let state = self.0.get()?;
        let over = state.story().on_drop("stream over");
        let texts = stream::iter(["first".to_owned()]);
        let texts = match request.get_ref().as_str() {
            "until the stop" => {
                let (stop, held) = (Handle::stopping(&state), Handle::hold(&state));
                let last = async move {
                    stop.await;
                    format!("{} is stopping", held.db())
                };
                texts.chain(stream::once(last)).boxed()
            }
            "for ever" => texts.chain(stream::once(pending())).boxed(),
            "a flood" => stream::repeat("x".repeat(1 << 20)).boxed(),
            "without pause" => texts.cycle().boxed(),
            _ => texts.boxed(),
        };
        let texts = texts.map(move |text| {
            let _ = &over;
            Ok(text)
        });
        Ok(Response::new(texts.boxed()))
    }

    async fn import(&self, request: Request<Streaming<String>>) -> Answer<String> {
        let mut tx = self.0.per_request::<app::Tx>(&request).await?;
        *tx = request.into_inner().try_collect().await?;
        Ok(Response::new(tx.len().to_string()))
    }
}
