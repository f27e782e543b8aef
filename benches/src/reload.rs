//! How soon a changed setting takes effect, and what reloads do to requests.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use axum::Router;
use axum::routing::get;
use lifespan::axum::Server;
use lifespan::{Handle, lifespan};
use seq_macro::seq;
use tokio::runtime::Runtime;
use tokio::time::sleep;

use crate::child::announce;
use crate::http::{show, under_load};
use crate::load::Protocol;
use crate::measure::compare;
use crate::servers::{ANY_PORT, Bodies};
use crate::table::{Target, Unit, row};

/// To acquire each resource, and again to release it.
const STEP: Duration = Duration::from_millis(50);

static SETTING: AtomicU64 = AtomicU64::new(0);

#[derive(PartialEq)]
struct Config {
    changing: u64,
    constant: u64,
}

async fn connect(setting: u64) -> u64 {
    sleep(STEP).await;
    setting
}

/// Seconds until a reload, and until a restart within the process, gives the new value.
macro_rules! time_to_take_effect {
    ($runtime:ident, $($option:ident)?) => {{
        seq!(N in 0..11 {
            #[lifespan($($option)?)]
            struct App {
                #[resource(acquire = Config { changing: SETTING.load(Relaxed), constant: 0 }, reload)]
                config: Config,
                #[resource(acquire = connect(config.changing).await, release = sleep(STEP).await, on_change = rebuild)]
                changed: u64,
                #(
                    #[resource(acquire = connect(config.constant).await, release = sleep(STEP).await, on_change = rebuild)]
                    other~N: u64,
                )*
            }
        });
        let change = async |restart: bool| {
            let mut running = App::builder().start().await?;
            let (began, setting) = (Instant::now(), SETTING.fetch_add(1, Relaxed) + 1);
            if restart {
                running.shutdown().await?;
                running = App::builder().start().await?;
            } else {
                Handle::link(&running.handle()).reload().await?;
            }
            ensure!(*running.handle().changed() == setting, "the change took no effect");
            let took = began.elapsed().as_secs_f64();
            running.shutdown().await?;
            Ok(took)
        };
        compare(3, [&|| $runtime.block_on(change(false)), &|| $runtime.block_on(change(true))])?
    }};
}

pub fn run() -> Result<()> {
    let runtime = Runtime::new()?;
    let work = "a changed setting, 1 of 12 resources to rebuild";
    let [ours, theirs] = time_to_take_effect!(runtime,);
    row(work, ours, "a restart", theirs, Unit::Seconds, Target::Better(10.0));
    let [ours, theirs] = time_to_take_effect!(runtime, concurrent);
    row(work, ours, "a restart of all 12 at once", theirs, Unit::Seconds, Target::None);

    // One request that fails would fail the group.
    let (ours, theirs) = (["replaceable", "100ms"], ["replaceable", "1h"]);
    let figures = under_load(&ours, &theirs, Protocol::KeepAlive, ("http", "small"))?;
    show("10 reloads a second, no request failed", "no reloads", figures, Target::Within(1.1));
    Ok(())
}

/// `Bodies` cannot be compared, so each reload publishes a new value.
#[lifespan]
struct Replaced {
    #[input]
    period: Duration,

    #[resource(acquire = Bodies::new(), reload_every = *period)]
    bodies: Bodies,
}

/// The argument is the time between reloads.
#[tokio::main]
pub async fn serve(arguments: &[String]) -> Result<()> {
    let router = Router::new()
        .route("/small", get(async |bodies: replaced::Bodies<'_>| bodies.small.clone()))
        .route("/large", get(async |bodies: replaced::Bodies<'_>| bodies.large.clone()));
    let server = Server::new(ANY_PORT, router).on_listen(announce);
    Ok(Replaced::builder(humantime::parse_duration(&arguments[0])?).serve(server).await?)
}
