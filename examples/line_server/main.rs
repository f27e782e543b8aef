//! A server of your own, for a protocol that is not HTTP. Try it with `nc 127.0.0.1 7000`.

mod server;

use lifespan::{Link, lifespan};

use crate::server::LineServer;

#[lifespan]
struct App {
    #[input]
    greeting: String,
}

async fn greet(link: Link<App>, name: String) -> String {
    match link.get() {
        Ok(app) => format!("{}, {name}", app.greeting()),
        Err(unavailable) => unavailable.to_string(),
    }
}

#[lifespan::main]
async fn main() -> Result<(), lifespan::Error> {
    tracing_subscriber::fmt::init();
    let server = LineServer { address: "127.0.0.1:7000".into(), answer: greet };
    App::builder("Hello".into()).serve(server).await
}
