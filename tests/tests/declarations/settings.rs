//! `when`, `timeout`, `retry` and the like, written as people write them.

use std::future::pending;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use lifespan::lifespan;
use tokio::time::Instant;

macro_rules! time_until_timeout {
    ($($timeout:tt)*) => {{
        #[lifespan]
        struct App {
            #[resource(timeout = $($timeout)*, acquire = pending().await)]
            hung: u8,
        }
        let started = Instant::now();
        App::builder().scope(async |_| ()).await.unwrap_err();
        started.elapsed().as_millis()
    }};
}

#[tokio::test(start_paused = true)]
async fn durations_are_read_as_they_are_typed() {
    assert_eq!(time_until_timeout!("250ms"), 250);
    assert_eq!(time_until_timeout!(" 30 s "), 30_000);
    assert_eq!(time_until_timeout!("1m30s"), 90_000);
    assert_eq!(time_until_timeout!("2M"), 120_000);
    assert_eq!(time_until_timeout!("1.5 Seconds"), 1_500);
    assert_eq!(time_until_timeout!(Duration::from_secs(3)), 3_000);
}

#[tokio::test(start_paused = true)]
async fn none_lifts_the_bound() {
    #[lifespan]
    struct App {
        #[hook(timeout = none, on_startup = tokio::time::sleep(Duration::from_secs(3600)).await)]
        migration: (),
    }

    App::builder().scope(async |_| ()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_setting_can_be_a_bare_mention() {
    #[lifespan]
    struct App {
        #[input]
        attempts: &'static AtomicU32,
        #[input]
        enabled: bool,
        #[input]
        retries: i64,
        #[input]
        limit: Duration,
        #[resource(
            retry = retries,
            timeout = limit,
            when = enabled,
            acquire = { attempts.fetch_add(1, Relaxed); pending().await },
        )]
        hung: Option<u8>,
    }
    static ATTEMPTS: AtomicU32 = AtomicU32::new(0);
    let run = async |enabled, retries| {
        App::builder(&ATTEMPTS, enabled, retries, Duration::from_secs(1)).scope(async |_| ()).await
    };

    run(true, 2).await.unwrap_err();
    assert_eq!(ATTEMPTS.load(Relaxed), 3);

    let error = run(true, -1).await.unwrap_err();
    assert!(error.to_string().contains("`retry` cannot be -1"), "{error}");

    // Switched off, the other settings are not evaluated.
    run(false, -1).await.unwrap();
    assert_eq!(ATTEMPTS.load(Relaxed), 3);
}
