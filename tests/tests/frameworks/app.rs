//! The state that every test here serves, and a way to run it in the background.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use lifespan::{Builder, Error, Link, Servers, lifespan};
use lifespan_tests::{Events, soon};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;

pub const ANY_PORT: &str = "127.0.0.1:0";

/// Longer than any test waits, so that what ends has not ended by a deadline.
pub const FOREVER: Duration = Duration::from_secs(3600);

/// What has happened, in order, and the switches of a scenario.
#[derive(Clone, Default)]
pub struct Story {
    events: Events,
    pub db_is_down: Arc<AtomicBool>,
}

impl Story {
    pub fn tell(&self, event: impl Into<String>) {
        self.events.push(event);
    }

    pub fn events(&self) -> Vec<String> {
        self.events.so_far()
    }

    pub async fn until(&self, event: &str) {
        self.events.wait_for(event).await;
    }

    /// Tells `event` when the value is dropped.
    pub fn on_drop(&self, event: &'static str) -> impl Send + use<> {
        struct Tell(Story, &'static str);
        impl Drop for Tell {
            fn drop(&mut self) {
                self.0.tell(self.1);
            }
        }
        Tell(self.clone(), event)
    }
}

/// Put among a request's extensions by an interceptor.
#[derive(Clone)]
pub struct User(pub String);

#[lifespan]
pub struct App {
    #[input]
    story: Story,

    #[resource(
        acquire = "notes".to_owned(),
        check = if story.db_is_down.load(Relaxed) { Err(format!("{db} is down"))? },
        release = story.tell("db released"),
    )]
    db: String,

    #[resource(acquire = 1, when = false)]
    cache: Option<u32>,

    #[per_request(
        acquire = {
            let user = request.extensions.get::<User>().map_or("nobody", |user| &user.0);
            story.tell(format!("begin {} for {user}", request.uri.path()));
            Vec::new()
        },
        release = {
            story.tell(format!("end {tx:?} as {outcome:?}, {}", outcome.is_success()));
            if tx == ["conflict"] {
                Err("the secret constraint failed")?;
            }
        },
    )]
    tx: Vec<String>,
}

/// `/` answers `notes`, and `/wait` does once the story has told `go on`.
pub fn router() -> Router<Link<App>> {
    async fn name(db: app::Db<'_>) -> String {
        db.to_string()
    }
    async fn wait(story: app::Story<'_>, db: app::Db<'_>) -> String {
        story.tell("request began");
        story.until("go on").await;
        story.tell("request ended");
        db.to_string()
    }
    Router::new().route("/", get(name)).route("/wait", get(wait))
}

/// Hands out `on_listen` callbacks.
pub struct Listeners(mpsc::UnboundedSender<SocketAddr>);

impl Listeners {
    pub fn tell(&self) -> impl FnOnce(SocketAddr) + Send + use<> {
        let addresses = self.0.clone();
        move |address| addresses.send(address).unwrap()
    }
}

pub struct Served {
    pub story: Story,
    /// In the order of the servers.
    pub addresses: Vec<SocketAddr>,
    stop: watch::Sender<bool>,
    run: JoinHandle<Result<(), Error>>,
}

impl Served {
    pub async fn start<S: Servers<App> + Send + 'static>(
        servers: impl FnOnce(&Listeners) -> S,
    ) -> Self {
        Self::start_with(|builder| builder, servers).await
    }

    /// Returns once every `on_listen` callback has been called or dropped.
    pub async fn start_with<S: Servers<App> + Send + 'static>(
        configure: impl FnOnce(Builder<App>) -> Builder<App>,
        servers: impl FnOnce(&Listeners) -> S,
    ) -> Self {
        // A test that fails shows the log.
        let _ = tracing_subscriber::fmt().with_test_writer().try_init();
        let story = Story::default();
        let (stop, mut stopped) = watch::channel(false);
        let stopped = async move { stopped.wait_for(|stop| *stop).await.is_ok() };
        let builder = Builder::from(App::builder(story.clone()));
        let builder = builder.stop_timeout(FOREVER).stop_on(stopped);

        let (listeners, mut listening) = mpsc::unbounded_channel();
        let servers = servers(&Listeners(listeners));
        let run = tokio::spawn(configure(builder).serve(servers));
        let mut addresses = Vec::new();
        while let Some(address) = soon("a server to listen", listening.recv()).await {
            addresses.push(address);
        }
        Self { story, addresses, stop, run }
    }

    pub fn address(&self) -> SocketAddr {
        self.addresses[0]
    }

    pub fn begin_stop(&self) {
        self.stop.send_replace(true);
    }

    /// Begins the stop, and waits until the first server refuses connections.
    pub async fn close_listeners(&self) {
        self.begin_stop();
        let refused = async {
            while tokio::net::TcpStream::connect(self.address()).await.is_ok() {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        soon("the listener to close", refused).await;
    }

    /// Stops, which must be clean, and gives the whole story.
    pub async fn stop(self) -> Vec<String> {
        self.begin_stop();
        soon("the stop", self.run).await.unwrap().unwrap();
        self.story.events()
    }

    /// The report of a run that fails by itself, and the whole story.
    pub async fn failure(self) -> (String, Vec<String>) {
        let error = soon("the failure", self.run).await.unwrap().unwrap_err();
        (error.to_string(), self.story.events())
    }
}
