//! A server of your own, for another HTTP framework. Try it with `curl 127.0.0.1:3000`.

mod server;

use lifespan::server::RequestScope;
use lifespan::{Link, ProbeServer, lifespan};
use poem::web::Data;
use poem::{Route, get, handler};

use crate::server::{PoemServer, refusal};

#[lifespan]
struct App {
    #[input]
    name: String,

    #[per_request(acquire = Vec::new(), release = println!("{audit:?}: {outcome:?}"))]
    audit: Vec<&'static str>,
}

#[handler]
async fn hello(link: Data<&Link<App>>, scope: Data<&RequestScope>) -> poem::Result<String> {
    // Nothing here mentions `request`, so an empty head will do.
    let head = || poem::http::Request::new(()).into_parts().0;
    let mut audit: app::Audit = scope.per_request(**link, head).await.map_err(refusal)?;
    audit.push("greeted");
    Ok(format!("Hello from {}\n", link.get().map_err(refusal)?.name()))
}

#[lifespan::main]
async fn main() -> Result<(), lifespan::Error> {
    tracing_subscriber::fmt::init();
    let server =
        PoemServer { address: "127.0.0.1:3000".into(), app: Route::new().at("/", get(hello)) };
    App::builder("poem".into()).serve((server, ProbeServer::new("127.0.0.1:9000"))).await
}
