mod logs;
mod server;

use std::fmt::Debug;
use std::time::{Duration, Instant};

use lifespan::{Handle, Lifespan, Provider, Running, lifespan};

pub use self::logs::logs;
pub use self::server::{Port, Server};

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(40);

/// Every server's password. `s3cret` shows it in a text, whether it is encoded or not.
pub const PASSWORD: &str = "s3cret@,1";

/// One field, from the provider that `make` gives, which a reload replaces.
#[lifespan(module = one)]
pub struct One<P: Provider> {
    #[input]
    make: Box<dyn Fn() -> P + Send + Sync>,
    #[resource(with = make(), reload)]
    value: P::Value,
}

pub fn one<P: Provider>(make: impl Fn() -> P + Send + Sync + 'static) -> lifespan::Builder<One<P>> {
    logs();
    One::builder(Box::new(make)).into()
}

/// The provider for a server, as it is at this moment.
pub async fn start<P: Provider>(url: String, make: fn(String) -> P) -> Running<One<P>> {
    one(move || make(url.clone())).start().await.unwrap()
}

/// Everything that a failed start says.
pub async fn failure<P: Provider>(make: impl Fn() -> P + Send + Sync + 'static) -> String {
    let Err(error) = one(make).start().await else { panic!("it started") };
    let report = format!("{error}\n{error:?}");
    assert_no_password(&report);
    report
}

#[track_caller]
pub fn assert_no_password(report: &str) {
    let logs = logs();
    assert_eq!(report.lines().chain(logs.lines()).find(|line| line.contains("s3cret")), None);
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in: {text}");
}

pub async fn is_ready<A: Lifespan>(running: &Running<A>) -> bool {
    Handle::health(&running.handle()).await.is_ready()
}

pub async fn reload<A: Lifespan>(running: &Running<A>) -> Result<(), lifespan::Error> {
    let link = Handle::link(&running.handle());
    link.reload().await.map(drop)
}

/// Waits until `observe` gives `expected`.
pub async fn eventually<T: PartialEq + Debug>(expected: T, mut observe: impl AsyncFnMut() -> T) {
    let began = Instant::now();
    loop {
        let seen = observe().await;
        if seen == expected {
            return;
        }
        assert!(began.elapsed() < PATIENCE, "still {seen:?}, not {expected:?}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}
