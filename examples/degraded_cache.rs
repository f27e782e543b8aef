//! A service that starts without its cache, and picks it up once it is there.
//!
//! ```text
//! cargo run --example degraded_cache
//! curl localhost:3000/squares/7 localhost:3000/readyz
//! mkdir cache
//! ```

use std::io;
use std::path::{self, PathBuf};

use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use lifespan::axum::Server;
use lifespan::{Link, lifespan};
use tokio::fs;

#[lifespan]
struct App {
    #[input]
    volume: PathBuf,

    // A failure leaves `None` here, and is retried in the background.
    #[resource(acquire = Cache::open(volume).await?, check = cache.ping().await?, on_error = degrade)]
    cache: Option<Cache>,
}

/// Files on a volume that may not be mounted yet.
struct Cache(PathBuf);

impl Cache {
    async fn open(volume: &path::Path) -> io::Result<Self> {
        fs::canonicalize(volume).await.map(Self)
    }

    async fn ping(&self) -> io::Result<()> {
        fs::write(self.0.join("ping"), "").await
    }

    async fn get_or(&self, key: &str, compute: impl FnOnce() -> String) -> String {
        let file = self.0.join(key);
        match fs::read_to_string(&file).await {
            // A file that is being written is still empty.
            Ok(value) if !value.is_empty() => format!("{value} (cached)"),
            _ => {
                let value = compute();
                let _ = fs::write(file, &value).await;
                value
            }
        }
    }
}

async fn square(cache: Option<app::Cache<'_>>, Path(number): Path<u32>) -> String {
    let compute = || u64::from(number).pow(2).to_string();
    match cache {
        Some(cache) => cache.get_or(&number.to_string(), compute).await,
        None => compute(),
    }
}

fn router() -> Router<Link<App>> {
    Router::new().route("/squares/{number}", get(square))
}

#[lifespan::main]
async fn main() -> Result<(), lifespan::Error> {
    tracing_subscriber::fmt().init();
    App::builder("cache".into()).serve(Server::new("127.0.0.1:3000", router()).probes()).await
}

#[tokio::test(start_paused = true)]
async fn it_serves_without_the_cache_and_then_with_it() -> anyhow::Result<()> {
    use lifespan::{Handle, testing};

    let folder = tempfile::tempdir()?;
    testing::client(App::builder(folder.path().join("cache")), router(), async |client, app| {
        let health = Handle::health(&app).await;
        assert!(health.is_ready() && health.is_degraded());
        client.get("/squares/7").await.assert_text("49");
        client.get("/squares/7").await.assert_text("49");

        fs::create_dir(app.volume()).await?;
        tokio::time::sleep(std::time::Duration::from_secs(30)).await;
        assert!(!Handle::health(&app).await.is_degraded());
        client.get("/squares/7").await.assert_text("49");
        client.get("/squares/7").await.assert_text("49 (cached)");
        Ok(())
    })
    .await?
}
