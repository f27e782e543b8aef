//! What depending on lifespan adds to the smallest axum service that stops gracefully.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;

use crate::load::output;
use crate::table::{Target, Unit, row};

const OURS: &str = r#"
use axum::{Router, routing::get};

#[lifespan::lifespan]
struct App {
    #[input]
    greeting: String,
}

async fn greet(greeting: app::Greeting<'_>) -> String {
    greeting.to_string()
}

#[lifespan::main]
async fn main() -> Result<(), lifespan::Error> {
    let server = lifespan::axum::Server::new("127.0.0.1:3000", Router::new().route("/", get(greet)));
    App::builder("hello".into()).serve(server).await
}
"#;

const THEIRS: &str = r#"
use axum::{Router, extract::State, routing::get};
use std::sync::Arc;

async fn greet(greeting: State<Arc<String>>) -> String {
    greeting.to_string()
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let router = Router::new().route("/", get(greet)).with_state(Arc::new("hello".into()));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    let stopped = async { tokio::signal::ctrl_c().await.unwrap() };
    axum::serve(listener, router).with_graceful_shutdown(stopped).await
}
"#;

const TOKIO: &str =
    r#"tokio = { version = "1", features = ["macros", "rt-multi-thread", "signal"] }"#;

pub fn run() -> Result<()> {
    let runtime = Path::new(env!("CARGO_MANIFEST_DIR")).join("../lifespan-runtime");
    let ours = measure(OURS, &format!("axum = '0.8'\nlifespan-runtime.path = {runtime:?}"))?;
    let theirs =
        measure(THEIRS, &format!("axum = {{ version = '0.8', features = ['http2'] }}\n{TOKIO}"))?;

    let figures = [
        ("clean debug build", Unit::Seconds),
        ("clean release build", Unit::Seconds),
        ("stripped release binary", Unit::Bytes),
        ("crates", Unit::Count),
    ];
    for (index, (work, unit)) in figures.into_iter().enumerate() {
        row(work, ours[index], "plain axum", theirs[index], unit, Target::Within(1.25));
    }
    Ok(())
}

fn measure(main: &str, dependencies: &str) -> Result<[f64; 4]> {
    let project = tempfile::tempdir()?;
    let project = project.path();
    fs::create_dir(project.join("src"))?;
    fs::write(project.join("src/main.rs"), main)?;
    let manifest = format!(
        "package = {{ name = 'smallest', edition = '2024' }}\nprofile.release.strip = true\n\
         [dependencies]\n{dependencies}"
    );
    fs::write(project.join("Cargo.toml"), manifest)?;

    let cargo = |arguments: &[&str]| {
        let mut cargo = Command::new("cargo");
        // cargo builds a path dependency incrementally, which it never does to one from a registry.
        cargo.env("CARGO_INCREMENTAL", "0");
        output(cargo.args(arguments).current_dir(project).env_remove("CARGO_TARGET_DIR"))
    };
    let timed = |arguments| {
        let began = Instant::now();
        cargo(arguments).map(|_| began.elapsed().as_secs_f64())
    };
    cargo(&["fetch"])?;
    let (debug, release) = (timed(&["build"])?, timed(&["build", "--release"])?);
    let size = fs::metadata(project.join("target/release/smallest"))?.len();
    let tree = cargo(&["tree", "--prefix=none", "--edges=normal,build"])?;
    let crates: BTreeSet<_> = tree.lines().map(|line| line.trim_end_matches(" (*)")).collect();
    Ok([debug, release, size as f64, (crates.len() - 1) as f64])
}
