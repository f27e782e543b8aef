//! Providers, `Reject`, `from_ref`, events, metrics and the connection cap through each server, beside
//! the same work by hand on that framework's own server. The figure is processor time a request.

mod actix;
mod axum;
mod tonic;
mod work;

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Result, bail, ensure};
use metrics_exporter_prometheus::PrometheusBuilder;

use self::work::Feature;
use crate::child::Child;
use crate::load::Summary;
use crate::measure::in_turns;
use crate::table::{Target, Unit, row};

const ROUNDS: usize = 5;

const ALL: &[&str] = &["axum", "actix-web", "tonic"];

/// tonic's own server cannot cap its connections, and only axum has `FromRef`.
const FEATURES: &[(Feature, &str, &[&str])] = &[
    (Feature::Provider, "a per-request provider", ALL),
    (Feature::SignIn, "a sign-in that passes", ALL),
    (Feature::Reject, "a `Reject`", ALL),
    (Feature::Event, "a failure that is logged and heard", ALL),
    (Feature::Metrics, "metrics", ALL),
    (Feature::FromRef, "`from_ref`", &["axum"]),
    (Feature::Cap, "the cap, a connection each", &["axum", "actix-web"]),
];

pub fn run() -> Result<()> {
    for (index, &(feature, work, servers)) in FEATURES.iter().enumerate() {
        for server in servers {
            for (size, large) in [("small", false), ("large", true)] {
                let [[ours], [theirs]] = in_turns(ROUNDS, |contestant| {
                    let side = ["lifespan", "plain"][contestant];
                    let mut quiet = Command::new(std::env::current_exe()?);
                    let arguments = ["additions", server, side, &index.to_string()];
                    let child = Child::start_as(quiet.stderr(Stdio::null()), &arguments)?;
                    Ok([time_a_request(&child, *server == "tonic", feature, large)?])
                })?;
                let work = format!("{work}: {server}, {size}");
                row(&work, ours, "by hand", theirs, Unit::Seconds, Target::None);
            }
        }
    }
    Ok(())
}

/// A large request has 40 more headers, and 256 KiB in place of 5 B. One that is to be refused has
/// no body, since a server may close a connection whose body it has not read.
fn time_a_request(server: &Child, grpc: bool, feature: Feature, large: bool) -> Result<f64> {
    let is_refused = matches!(feature, Feature::Reject | Feature::Event);
    // Each count takes about a quarter of a second.
    let (bytes, requests) = match (is_refused, large) {
        (true, _) => (0, 6_400),
        (false, true) => (256 * 1024, 640),
        (false, false) => (5, if feature == Feature::Cap { 3_200 } else { 9_600 }),
    };
    let text = "x".repeat(bytes);
    let mut body = tempfile::NamedTempFile::new()?;
    body.write_all(&if grpc { tonic::message(text) } else { text.into_bytes() })?;

    let mut h2load = Command::new("h2load");
    h2load.arg(format!("-n{requests}"));
    // h2load cannot send an empty file.
    match grpc || bytes > 0 {
        true => h2load.arg("-d").arg(body.path()),
        false => h2load.arg("-H:method: POST"),
    };
    h2load.args(if grpc { tonic::CLIENT } else { &["--h1", "-c32"] });
    h2load.args((0..if large { 40 } else { 0 }).map(|n| format!("-Hx-header-{n}: {n:032}")));
    h2load.args((feature != Feature::Reject).then_some("-Hx-user: ada"));
    h2load.args((feature == Feature::Cap).then_some("-Hconnection: close"));
    h2load.arg(format!("http://{}{}", server.address, if grpc { tonic::PATH } else { "/" }));

    let before = server.cpu_seconds()?;
    let Summary { successes, errors, has_bodies } = Summary::of(&mut h2load)?;
    let took = server.cpu_seconds()? - before;
    // A gRPC error is a 200 without a message.
    let as_expected = if grpc {
        has_bodies != is_refused
    } else {
        [errors, successes][usize::from(is_refused)] == 0.0
    };
    ensure!(
        as_expected && successes + errors == f64::from(requests),
        "{h2load:?} got the wrong answers"
    );
    Ok(took / (successes + errors))
}

/// The arguments are the server, `lifespan` or `plain`, and an index of [`FEATURES`].
#[tokio::main]
pub async fn serve(arguments: &[String]) -> Result<()> {
    let (feature, ..) = FEATURES[arguments[2].parse::<usize>()?];
    if feature == Feature::Metrics {
        PrometheusBuilder::new().install_recorder()?;
    }
    match (arguments[0].as_str(), arguments[1].as_str()) {
        ("axum", "lifespan") => axum::with_lifespan(feature).await,
        ("axum", "plain") => axum::by_hand(feature).await,
        ("actix-web", "lifespan") => actix::with_lifespan(feature).await,
        ("actix-web", "plain") => actix::by_hand(feature).await,
        ("tonic", "lifespan") => tonic::with_lifespan(feature).await,
        ("tonic", "plain") => tonic::by_hand(feature).await,
        _ => bail!("there is no such server: {arguments:?}"),
    }
}
