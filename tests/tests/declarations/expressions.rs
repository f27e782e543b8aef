//! What an expression may be, and what it sees.

use std::cell::Cell;
use std::collections::HashMap;
use std::fmt::Display;
use std::io;
use std::sync::{Arc, Mutex};

use lifespan::{Handle, Task, lifespan};

type Log = Arc<Mutex<Vec<String>>>;

fn note(log: &Log, line: impl Display) {
    log.lock().unwrap().push(line.to_string());
}

#[tokio::test]
async fn the_field_type_guides_inference_and_coercion() {
    #[lifespan]
    struct App {
        #[resource(acquire = Arc::new(7))]
        shown: Arc<dyn Display + Send + Sync>,
        #[resource(acquire = "8".parse()?)]
        parsed: u16,
        #[resource(acquire = HashMap::<u8, u8>::new(), timeout = "1s",)]
        commas: HashMap<u8, u8>,
        #[resource(acquire = |left, right| left + right)]
        add: fn(u16, u16) -> u16,
        #[resource(acquire = add(*parsed, Self::OFFSET))]
        sum: u16,
        #[resource(acquire = { if *sum > 0 { return Ok("early") } "late" })]
        returned: &'static str,
    }

    impl App {
        const OFFSET: u16 = 1;
    }

    let text = App::builder()
        .scope(async |app| format!("{} {} {}", app.shown(), app.sum(), app.returned()));
    assert_eq!(text.await.unwrap(), "7 9 early");
}

#[tokio::test]
async fn an_awaited_value_is_coerced_and_may_be_a_result() {
    #[lifespan]
    struct App {
        #[resource(acquire = async { Arc::new(7) }.await)]
        shown: Arc<dyn Display + Send + Sync>,
        #[resource(acquire = async { "x".parse() }.await)]
        kept: Result<u8, std::num::ParseIntError>,
        #[resource(acquire = async { Default::default() }.await)]
        inferred: u8,
    }

    let seen = App::builder()
        .scope(async |app| (app.shown().to_string(), app.kept().is_err(), *app.inferred()));
    assert_eq!(seen.await.unwrap(), ("7".into(), true, 0));
}

#[tokio::test]
async fn a_field_may_hold_handles_to_its_own_struct() {
    struct Job(Handle<'static, App>, app::Name<'static>);

    #[lifespan]
    struct App {
        #[resource(acquire = "abc".into())]
        name: String,
        #[resource(acquire = Mutex::default())]
        queue: Mutex<Vec<Job>>,
    }

    let sum = App::builder().scope(async |app| {
        let link = Handle::link(&app);
        let job = Job(Handle::hold(&app), Handle::hold(&link.field::<app::Name>().unwrap()));
        job.0.queue().lock().unwrap().len() + job.1.len()
    });
    assert_eq!(sum.await.unwrap(), 3);
}

#[tokio::test]
async fn bail_and_ensure_fail_the_step() {
    mod converting {
        macro_rules! ensure {
            ($holds:expr, $text:literal) => {
                if !$holds {
                    return Err($text.into());
                }
            };
        }
        pub(crate) use ensure;
    }

    #[lifespan]
    struct App {
        #[input]
        text: String,
        #[resource(
            acquire = { if text == "none" { anyhow::bail!("no size") } text.parse()? },
            check = anyhow::ensure!(async { *size != 1 }.await, "{size} is too small"),
            release = converting::ensure!(size != 2, "left over"),
        )]
        size: u8,
        #[hook(blocking, on_startup = anyhow::ensure!(*size != 3, "odd"))]
        even: (),
        #[hook(when = *size == 5, on_startup = anyhow::bail!("always"))]
        never: (),
    }

    App::builder("4".into()).scope(async |_| ()).await.unwrap();
    for (text, cause) in [
        ("none", "no size"),
        ("x", "invalid digit"),
        ("1", "1 is too small"),
        ("2", "left over"),
        ("3", "odd"),
        ("5", "always"),
    ] {
        let error = App::builder(text.into()).scope(async |_| ()).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn an_unfinished_expression_compiles_and_fails_when_it_runs() {
    #[lifespan]
    struct App {
        #[resource(acquire = unimplemented!("soon"), check = unimplemented!(), release = unimplemented!())]
        db: u8,
        #[task(run = loop { tokio::task::yield_now().await })]
        forever: Task,
        #[resource(acquire = never().await, release = never().await)]
        hung: u8,
    }

    async fn never() -> ! {
        std::future::pending().await
    }

    let error = App::builder().scope(async |_| ()).await.unwrap_err();
    assert!(error.to_string().contains("soon"), "{error}");
}

#[tokio::test]
async fn a_check_may_leave_a_value_after_its_question_mark() {
    async fn rows(healthy: bool) -> io::Result<u64> {
        if healthy { Ok(1) } else { Err(io::Error::other("no rows")) }
    }

    #[lifespan]
    struct App {
        #[input]
        healthy: bool,
        #[resource(acquire = *healthy, check = rows(*db).await?)]
        db: bool,
    }

    App::builder(true).scope(async |_| ()).await.unwrap();
    let error = App::builder(false).scope(async |_| ()).await.unwrap_err();
    assert!(error.to_string().contains("no rows"), "{error}");
}

#[tokio::test]
async fn check_and_release_see_what_acquire_gave() {
    #[lifespan]
    struct App {
        #[input]
        log: Log,
        #[input]
        given: Option<u8>,
        #[resource(
            acquire = given.copied(),
            check = note(log, format!("check {plain:?}")),
            release = note(log, format!("release {plain:?}")),
        )]
        plain: std::option::Option<u8>,
        #[resource(when = given.is_some(), acquire = 2, release = note(log, switched + 1))]
        switched: Option<u8>,
    }

    for (given, expected) in [
        (Some(1), &["check Some(1)", "3", "release Some(1)"][..]),
        (None, &["check None", "release None"]),
    ] {
        let log = Log::default();
        let plain = App::builder(log.clone(), given).scope(async |app| app.plain().copied());
        assert_eq!(plain.await.unwrap(), given);
        assert_eq!(*log.lock().unwrap(), expected);
    }
}

#[tokio::test]
async fn a_value_that_is_never_shared_need_not_be_sync() {
    #[lifespan]
    struct App {
        #[input]
        given: Cell<u8>,
        #[resource(acquire = Cell::new(2))]
        made: Cell<u8>,
        #[resource(when = false, acquire = Cell::new(4))]
        absent: Option<Cell<u8>>,
        #[resource(take = [made, absent, given], acquire = (given.get(), made.get(), absent.is_some()))]
        seen: (u8, u8, bool),
        #[per_request(acquire = Cell::new(0), release = counter.set(1))]
        counter: Cell<u8>,
    }

    let builder = App::builder(Cell::new(1));
    assert_eq!(builder.scope(async |app| *app.seen()).await.unwrap(), (1, 2, false));
    let builder = App::builder(Cell::new(1)).with_made(Cell::new(3));
    assert_eq!(builder.scope(async |app| *app.seen()).await.unwrap(), (1, 3, false));
}

#[tokio::test]
async fn a_field_can_be_read_before_it_is_taken() {
    #[lifespan]
    struct App {
        #[input]
        name: String,
        #[resource(acquire = name.len(), release = assert_eq!(length, 2))]
        length: usize,
        #[resource(blocking, take = [name], acquire = { name.push('!'); name })]
        shout: String,
    }

    let seen = App::builder("hi".into()).scope(async |app| (*app.length(), app.shout().clone()));
    assert_eq!(seen.await.unwrap(), (2, "hi!".into()));
}

#[tokio::test]
async fn an_early_exit_does_not_cost_the_coercion() {
    #[lifespan]
    struct App {
        #[input]
        size: u8,
        #[resource(acquire = { if *size == 1 { return Ok(Arc::new("one")); } Arc::new(*size) })]
        returned: Arc<dyn Display + Send + Sync>,
        #[resource(acquire = {
            anyhow::ensure!(*size > 0, "empty");
            match size { 1 => Arc::new("single"), _ => Arc::new(*size) }
        })]
        ensured: Arc<dyn Display + Send + Sync>,
    }

    let text = App::builder(1).scope(async |app| format!("{} {}", app.returned(), app.ensured()));
    assert_eq!(text.await.unwrap(), "one single");
}
