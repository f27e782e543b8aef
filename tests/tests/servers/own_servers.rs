//! The parts of `lifespan::server` that the table's rows do not reach.

use std::net::TcpListener;

use lifespan::server::{Listening, RequestScope, ServerSet};
use lifespan::{Action, BoxError, FailureKind, Link, Reject, Servers, lifespan};
use lifespan_tests::Events;
use lifespan_tests::client::get;
use lifespan_tests::examples::poem_server::{PoemServer, refusal};
use poem::http::StatusCode;

#[lifespan]
struct App {
    #[input]
    events: Events,

    #[per_request(
        acquire = request.uri.path().to_owned(),
        release = commit(events, &tx, outcome.is_success())?,
    )]
    tx: String,

    #[per_request(acquire = Err::<(), _>(Reject::redirect("/login"))?)]
    user: (),
}

fn commit(events: &Events, path: &str, success: bool) -> Result<(), BoxError> {
    events.push(format!("{path} {success}"));
    if path == "/conflict" { Err("cannot commit".into()) } else { Ok(()) }
}

#[tokio::test]
async fn another_framework_gets_per_request_fields_and_a_failed_commit_is_a_500() {
    let app = poem::endpoint::make(async |request: poem::Request| {
        let (scope, link) = (request.data::<RequestScope>(), request.data::<Link<App>>());
        let head = || hyper::Request::get(request.uri()).body(()).unwrap().into_parts().0;
        let tx: app::Tx = scope.unwrap().per_request(*link.unwrap(), head).await.unwrap();
        if *tx == "/private" {
            let _: app::User =
                scope.unwrap().per_request(*link.unwrap(), head).await.map_err(refusal)?;
        }
        Ok::<_, poem::Error>(if *tx == "/bad" { StatusCode::BAD_REQUEST } else { StatusCode::OK })
    });
    let (listener, events) = (TcpListener::bind("127.0.0.1:0").unwrap(), Events::default());
    let (address, answers) = (listener.local_addr().unwrap(), events.clone());
    let client = async move {
        for path in ["/good", "/bad", "/conflict", "/private"] {
            answers.push(get(address, path).await.unwrap().status.to_string());
        }
    };
    let server = PoemServer { address: listener.into(), app };
    App::builder(events.clone()).stop_on(client).serve(server).await.unwrap();
    let mut events = events.take();
    // An error response waits only briefly for its rollback.
    events[2..4].sort();
    events[6..].sort();
    assert_eq!(events[..6], ["/good true", "200", "/bad false", "400", "/conflict true", "500"]);
    assert_eq!(events[6..], ["/private false", "303"]);
}

struct Misbehaving(&'static str);

impl Servers<App> for Misbehaving {
    fn add_to(self, set: &mut ServerSet<App>) {
        set.add(async move |_, context| {
            Ok(Listening::new("nowhere", async move {
                match self.0 {
                    "returns" => return Ok(()),
                    "fails" => context.fail("the queue is gone"),
                    _ => context.supervise(async { panic!("a worker blew up") }).await,
                }
                context.closing().await;
                Ok(())
            }))
        });
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_fails_the_run_by_ending_early_or_by_saying_so() {
    for (how, kind, text) in [
        ("returns", FailureKind::Error, "the server at nowhere ended before the stop"),
        ("fails", FailureKind::Error, "the queue is gone"),
        ("panics", FailureKind::Panic, "a worker blew up"),
    ] {
        let builder = App::builder(Events::default()).stop_on(std::future::pending::<()>());
        let error = builder.serve(Misbehaving(how)).await.unwrap_err();
        let [failure] = error.failures() else { panic!("{error}") };
        assert_eq!((failure.action(), failure.kind()), (Action::Serve, kind));
        assert!(failure.to_string().contains(text), "{failure}");
    }
}
