//! Testing a service: replace a resource, leave out the tasks, and make steps fail.
//!
//! ```text
//! cargo test --example overrides
//! ```

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::post;
use lifespan::axum::Server;
use lifespan::{Link, Task, lifespan};

trait Mailer: Send + Sync {
    fn send(&self, message: &str) -> io::Result<()>;
}

impl Mailer for File {
    fn send(&self, message: &str) -> io::Result<()> {
        writeln!(&mut &*self, "{message}")
    }
}

#[lifespan]
struct App {
    #[input]
    spool: PathBuf,

    #[resource(acquire = Box::new(File::options().append(true).create(true).open(spool)?), blocking)]
    mailer: Box<dyn Mailer>,

    #[task(run = mailer.send("the daily digest")?, every = "24h")]
    digest: Task,
}

async fn sign_up(mailer: app::Mailer<'_>, name: String) -> StatusCode {
    match mailer.send(&format!("welcome, {name:?}")) {
        Ok(()) => StatusCode::CREATED,
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

fn router() -> Router<Link<App>> {
    Router::new().route("/users", post(sign_up))
}

#[lifespan::main]
async fn main() -> Result<(), lifespan::Error> {
    tracing_subscriber::fmt().init();
    App::builder("mail.spool".into()).serve(Server::new("127.0.0.1:3000", router())).await
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use lifespan::testing::{self, Fault, Inject};
    use lifespan::{Action, FailureKind};

    use super::*;

    impl Mailer for mpsc::Sender<String> {
        fn send(&self, message: &str) -> io::Result<()> {
            mpsc::Sender::send(self, message.to_owned()).map_err(io::Error::other)
        }
    }

    #[tokio::test]
    async fn a_new_user_gets_one_mail() -> Result<(), lifespan::Error> {
        let (fake, sent) = mpsc::channel();
        let app = App::builder(PathBuf::new()).with_mailer(Box::new(fake)).without_tasks();
        testing::client(app, router(), async |client, _| {
            client.post("/users").text("Ada").await.assert_status(StatusCode::CREATED);
        })
        .await?;
        assert_eq!(Vec::from_iter(sent), [r#"welcome, "Ada""#]);
        Ok(())
    }

    #[tokio::test(start_paused = true)]
    async fn a_spool_that_hangs_fails_the_start() {
        let app = App::builder(PathBuf::new()).inject("mailer", Action::Acquire, Fault::Hang);
        let error = app.start().await.unwrap_err();
        assert_eq!((error.failures()[0].kind(), error.exit_code()), (FailureKind::Timeout, 3));
    }

    #[tokio::test]
    async fn it_unwinds_whichever_step_fails() {
        let spool = tempfile::NamedTempFile::new().unwrap();
        testing::assert_unwinds(|| App::builder(spool.path().into())).await;
    }
}
