//! `assert_unwinds` makes each acquire of a reload fail.

use std::future::pending;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use lifespan::lifespan;
use lifespan::testing::assert_unwinds;
use lifespan_tests::Events;

use crate::panic_of;

fn make(events: &Events, name: char, made: &AtomicU32) -> String {
    let value = format!("{name}{}", made.fetch_add(1, SeqCst));
    events.push(format!("+{value}"));
    value
}

#[tokio::test(start_paused = true)]
async fn each_acquire_fails_in_turn_even_behind_a_value_that_comes_out_equal() {
    #[lifespan]
    struct App {
        #[input]
        events: Events,
        #[resource(acquire = AtomicU32::new(1))]
        made: AtomicU32,
        #[resource(acquire = 'a', reload)]
        config: char,
        #[resource(
            acquire = make(events, *config, made),
            release = events.push(format!("-{a}")),
            on_change = rebuild,
        )]
        a: String,
        #[resource(
            acquire = { let _ = a; make(events, 'b', made) },
            release = events.push(format!("-{b}")),
            on_change = rebuild,
            retry = 50,
        )]
        b: String,
    }

    let (mut runs, began) = (Vec::new(), tokio::time::Instant::now());
    assert_unwinds(|| {
        runs.push(Events::default());
        App::builder(runs[runs.len() - 1].clone())
    })
    .await;
    assert!(began.elapsed().as_millis() < 100, "no retry is waited out");

    let runs: Vec<_> = runs.iter().map(|events| events.take().join(" ")).collect();
    let expected = [
        ("+a1 +b2 -b2 -a1", 5),         // no fault, and then `config` and `a`
        ("+a1 +b2 +a3 -a3 -b2 -a1", 2), // `b`
    ];
    assert_eq!(runs[runs.len() - 7..], expected.map(|(run, times)| vec![run; times]).concat());
}

#[tokio::test(start_paused = true)]
async fn a_new_value_whose_release_breaks_the_old_one_is_found() {
    #[lifespan]
    struct App {
        #[resource(acquire = AtomicBool::new(false))]
        file_exists: AtomicBool,
        #[resource(
            acquire = file_exists.store(true, SeqCst),
            check = file_exists.load(SeqCst).then_some(()).ok_or("it is gone")?,
            release = file_exists.store(false, SeqCst),
            reload,
        )]
        spool: (),
        #[resource(acquire = 1, reload)]
        limit: u8,
    }

    let report = panic_of(assert_unwinds(App::builder)).await;
    let expected = "`App` does not unwind after a reload with `Fault::Error` in the acquire of \
                    `limit`:\nthe old value of `spool` no longer passes its `check`";
    assert!(report.starts_with(expected), "{report}");
}

/// `open` counts its values. It goes wrong in the given way when there are two.
#[lifespan]
struct Twice {
    #[input]
    flaw: &'static str,
    #[resource(acquire = AtomicU32::new(0))]
    open: AtomicU32,
    #[resource(acquire = 1, reload)]
    config: u8,
    #[resource(
        acquire = if open.fetch_add(config.to_owned().into(), SeqCst) == 1 && *flaw == "spawn" {
            tokio::spawn(pending::<()>());
        },
        release = (open.fetch_sub(1, SeqCst) == 1 || *flaw != "release").then_some(()).ok_or("busy")?,
        on_change = rebuild,
    )]
    store: (),
    #[resource(acquire = *store, on_change = rebuild)]
    last: (),
}

#[rstest::rstest]
#[case("release", "store (release): busy")]
#[case("spawn", "1 tokio task")]
#[tokio::test(start_paused = true)]
async fn a_new_value_that_is_not_cleaned_up_is_found(
    #[case] flaw: &'static str,
    #[case] expected: &str,
) {
    let report = panic_of(assert_unwinds(|| Twice::builder(flaw))).await;
    assert!(report.contains(&format!("in the acquire of `last`:\n{expected}")), "{report}");
}

#[tokio::test(start_paused = true)]
async fn a_value_that_cannot_exist_twice_is_found() {
    #[lifespan]
    struct App {
        #[resource(acquire = AtomicBool::new(false))]
        locked: AtomicBool,
        #[resource(acquire = (!locked.swap(true, SeqCst)).then_some(()).ok_or("locked")?, reload)]
        lock: (),
    }

    let report = panic_of(assert_unwinds(App::builder)).await;
    assert!(report.contains("a reload with no fault:\nApp failed to reload"), "{report}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sound_child_with_a_real_pool_and_an_optional_field_passes() {
    #[lifespan]
    struct Store {
        #[resource(acquire = String::from("sqlite::memory:"), reload)]
        url: String,
        #[resource(
            acquire = sqlx::SqlitePool::connect(url).await?,
            check = db.acquire().await?,
            release = db.close().await,
            on_change = rebuild,
        )]
        db: sqlx::SqlitePool,
        #[resource(acquire = db.size(), on_change = rebuild, on_error = degrade)]
        cache: Option<u32>,
        #[resource(acquire = url.len(), on_change = rebuild)]
        last: usize,
    }
    #[lifespan]
    struct App {
        #[mount(with = Store::builder())]
        store: Store,
    }

    assert_unwinds(App::builder).await;
}
