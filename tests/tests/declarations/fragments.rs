//! A `macro_rules!` fragment means in our macros what it means in plain Rust.

#![deny(unused)]
#![allow(redundant_semicolons, reason = "`$statement;` sets it off in plain Rust too")]

use std::fmt::Display;
use std::future::pending;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use lifespan::{Task, lifespan};
use tokio::time::{Instant, sleep};

/// What `acquire` gives for these tokens, which may hold the caller's fragments.
macro_rules! acquired {
    ($ty:ty: $($expression:tt)*) => {{
        #[lifespan]
        struct App {
            #[resource(acquire = $($expression)*)]
            value: $ty,
        }
        App::builder().scope(async |app| app.value().to_owned()).await.unwrap()
    }};
}

macro_rules! double {
    ($($tokens:tt)*) => { $($tokens)* * 2 };
}

#[tokio::test]
async fn an_expression_keeps_its_grouping_at_any_depth() {
    macro_rules! check {
        ($sum:expr) => {
            assert_eq!(acquired!(i32: $sum * 2), 6);
            assert_eq!(acquired!(i32: 9 - $sum), 6);
            assert_eq!(acquired!(i32: -$sum), -3);
            assert_eq!(acquired!(i32: { let six = $sum * 2; six + 1 }), 7);
            assert_eq!(acquired!(i32: Some(2).map(|two| $sum * two).unwrap_or(0)), 6);
            assert_eq!(acquired!(i32: async { $sum * 2 }.await), 6);
            assert_eq!(acquired!(i32: double!($sum)), 6);
            assert_eq!(acquired!(String: format!("{} {}", $sum * 2, stringify!($sum))), "6 1 + 2");
            forwarded!($sum * 2 + 1);
        };
    }
    macro_rules! forwarded {
        ($seven:expr) => {
            assert_eq!(acquired!(i32: $seven), 7);
            assert_eq!(acquired!(i32: $seven * 2), 14);
        };
    }
    check!(1 + 2);
}

#[tokio::test]
async fn every_form_of_expression_keeps_its_grouping() {
    #[derive(PartialEq)]
    struct Holder {
        get: u8,
    }
    struct Callback {
        get: fn() -> i32,
    }
    impl Callback {
        fn get(&self) -> i32 {
            0
        }
    }
    const CALLBACK: Callback = Callback { get: || 1 };

    macro_rules! check {
        ($negative:expr, $closure:expr, $range:expr, $member:expr, $branch:expr, $struct:expr) => {
            assert_eq!(acquired!(i32: $negative.pow(2)), 4);
            assert_eq!(acquired!(i32: $closure(2)), 3);
            assert_eq!(acquired!(i32: $range.sum()), 6);
            assert_eq!(acquired!(i32: $member() + CALLBACK.get()), 1);
            assert_eq!(acquired!(i32: $branch - 1), 2);
            assert_eq!(acquired!(u8: if $struct == $struct { 1 } else { 0 }), 1);
        };
    }
    check!(-2_i32, |n| n + 1, 1..4, CALLBACK.get, if true { 3 } else { 0 }, Holder { get: 1 });
}

#[tokio::test]
async fn the_other_kinds_of_fragment_keep_their_meaning() {
    macro_rules! check {
        (
            $name:ident, $statement:stmt, $item:item, $block:block, $path:path, $low:literal,
            $either:pat, $mutable:pat, $ty:ty, $object:ty, $label:lifetime, $sum:expr
        ) => {
            assert_eq!(acquired!(i32: { $statement; $sum * $name }), 6);
            assert_eq!(acquired!(i32: $sum * { $statement $name }), 6);
            assert_eq!(acquired!(i32: { $item $sum * two() }), 6);
            assert_eq!(acquired!(i32: async $block.await + if true $block else $block), 8);
            assert_eq!(acquired!(i32: $block - 1), 3);
            assert_eq!(acquired!(i32: $path(1, 2)), 2);
            assert_eq!(acquired!(i32: $low.pow(2)), 4);
            assert_eq!(acquired!(i32: if let $low..=0 = -1 { 1 } else { 0 }), 1);
            assert_eq!(acquired!(i32: if let &$either = &3 { 1 } else { 0 }), 1);
            assert_eq!(acquired!(i32: match 3 { n @ $either => n, _ => 0 }), 3);
            assert_eq!(acquired!(i32: if let Some(&$mutable) = [1].first() { $name += 1; $name } else { 0 }), 2);
            assert_eq!(acquired!(u8: 1_u16 as $ty << <$ty>::from(true)), 2);
            assert_eq!(acquired!(String: <&$object>::to_string(&(&1 as &$object))), "1");
            assert_eq!(acquired!(i32: $label: loop { if $sum > 0 { break $label 1 } }), 1);
        };
    }
    check!(
        n, let n: i32 = 2, fn two() -> i32 { 2 }, { 2 + 2 }, std::cmp::max, -2_i32,
        1 | 3, mut n, u8, dyn Display + Sync, 'outer, 1 + 2
    );
}

#[tokio::test(start_paused = true)]
async fn an_expression_keeps_its_grouping_in_every_key_that_runs_it() {
    static SUM: AtomicU32 = AtomicU32::new(0);
    fn add(number: u32) {
        SUM.fetch_add(number, Relaxed);
    }
    #[lifespan]
    struct Child {
        #[input]
        _number: (),
    }
    /// `Adder * n` adds `n`, so that a fragment can stand at the top of an expression.
    struct Adder(u32);
    impl std::ops::Mul<u32> for Adder {
        type Output = ();
        fn mul(self, factor: u32) {
            add(self.0 * factor);
        }
    }
    impl std::ops::Mul<u32> for ChildBuilder {
        type Output = Self;
        fn mul(self, factor: u32) -> Self {
            add(factor);
            self
        }
    }
    macro_rules! declare {
        ($sum:expr, $either:expr) => {
            #[lifespan]
            struct App {
                #[resource(acquire = (), check = Adder(1) * $sum, release = Adder(10) * $sum)]
                _resource: (),
                #[hook(blocking, on_startup = Adder(100) * $sum, on_shutdown = Adder(1000) * $sum)]
                hook: (),
                #[mount(with = Child::builder(()) * $sum)]
                _child: Child,
                #[task(once, workers = $sum * 2, run = Adder(10_000) * $sum)]
                _task: Task,
                #[hook(when = $either && SUM.load(Relaxed) == 0, on_startup = add(1_000_000))]
                off: (),
            }
        };
    }
    declare!(1 + 2, SUM.load(Relaxed) > 0 || SUM.load(Relaxed) == 7);

    App::builder().scope(async |_| sleep(Duration::from_secs(1)).await).await.unwrap();
    assert_eq!(SUM.load(Relaxed), 3 + 30 + 300 + 3000 + 3 + 6 * 30_000);
}

#[tokio::test(start_paused = true)]
async fn settings_can_be_fragments() {
    const SECOND: Duration = Duration::from_secs(1);
    static ATTEMPTS: AtomicU32 = AtomicU32::new(0);
    async fn hang() {
        ATTEMPTS.fetch_add(1, Relaxed);
        pending().await
    }
    macro_rules! seconds_until_failure {
        ($sum:expr, $literal:literal, $none:expr, $list:expr, $key:meta) => {{
            #[lifespan]
            struct App {
                #[resource(acquire = (), check = (), check_timeout = $literal, timeout = $none)]
                _first: (),
                #[resource(timeout = $sum * 2, after = $list, $key, acquire = hang().await)]
                _hung: (),
            }
            let started = Instant::now();
            App::builder().scope(async |_| ()).await.unwrap_err();
            started.elapsed().as_secs()
        }};
    }
    macro_rules! check {
        ($three:expr) => {
            seconds_until_failure!(SECOND + SECOND, "5s", none, [_first], retry = 3 - $three)
        };
    }
    assert_eq!((check!(1 + 2), ATTEMPTS.load(Relaxed)), (4, 1));
}

#[tokio::test]
async fn a_fragment_can_mention_a_field_and_stand_in_a_type() {
    struct Of<const N: i32>;
    macro_rules! declare {
        ($vis:vis $base:ident, $sum:expr, $mention:expr, $object:ty, $reference:ty, $negative:literal) => {
            #[lifespan]
            $vis struct App {
                #[input]
                $base: u8,
                #[cfg_attr(test, resource(acquire = $mention * 2))]
                doubled: u8,
                #[resource(acquire = Default::default())]
                array: [u8; $sum * 2],
                #[resource(acquire = &7)]
                shown: &'static $object,
                #[resource(acquire = Some("text"))]
                text: Option<$reference>,
                #[resource(acquire = Of)]
                _constant: Of<$negative>,
            }
        };
    }
    declare!(pub(crate) base, 1 + 2, base + 1, dyn Display + Sync, &'static str, -1);

    let seen = App::builder(2).scope(async |app| {
        format!("{} {} {} {:?}", app.doubled(), app.array().len(), app.shown(), app.text())
    });
    assert_eq!(seen.await.unwrap(), r#"6 6 7 Some("text")"#);
}

#[test]
fn main_keeps_the_grouping_in_its_options_and_its_body() {
    macro_rules! declare {
        ($sum:expr, $statement:stmt, $name:ident, $body:block) => {
            #[lifespan::main(worker_threads = $sum * 2)]
            async fn written_here() {
                $statement;
                assert_eq!([$sum * $name, double!($sum)], [6, 6]);
                let six = $sum * 2;
                assert_eq!(tokio::runtime::Handle::current().metrics().num_workers(), six);
                assert_eq!(six, 6);
            }

            #[lifespan::main]
            async fn given() $body
        };
    }
    macro_rules! check {
        ($sum:expr) => {
            declare!($sum, let two: usize = 2, two, {
                let six = $sum * 2;
                assert_eq!(six, 6);
            });
        };
    }
    check!(1 + 2);

    // The end of a `main` stops every lifespan in the process, so this needs a process of its own.
    if std::env::var_os("IN_OWN_PROCESS").is_some() {
        return assert_eq!([written_here(), given()], [ExitCode::SUCCESS; 2]);
    }
    let mut this_test = Command::new(std::env::current_exe().unwrap());
    this_test.arg("main_keeps_the_grouping").env("IN_OWN_PROCESS", "1");
    let printed = String::from_utf8(this_test.output().unwrap().stdout).unwrap();
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}

#[tokio::test]
async fn handlers_and_extractors_keep_the_grouping() {
    use axum::extract::{Extension, State};

    macro_rules! declare {
        ($sum:expr, $object:ty, $statement:stmt, $name:ident) => {
            #[derive(lifespan::Extract)]
            struct Parts {
                bytes: Extension<[u8; $sum * 2]>,
            }

            #[lifespan::debug_handler(state = &'static $object)]
            async fn handler(
                State(shown): State<&'static $object>,
                parts: Parts,
            ) -> [u8; $sum * 2] {
                $statement;
                parts.bytes.map(|_| $sum * $name + shown.to_string().parse::<u8>().unwrap())
            }
        };
    }
    declare!(1 + 2, dyn Display + Sync, let two: u8 = 2, two);

    assert_eq!(handler(State(&1), Parts { bytes: Extension([0; 6]) }).await, [7; 6]);
}
