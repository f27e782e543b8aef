//! Memory, threads, tasks and file descriptors after much work are what they were after a little.

use std::fs::File;
use std::net::SocketAddr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::routing::get;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use lifespan::axum::{PerRequestLayer, Server};
use lifespan::{Error, Handle, Task, lifespan};
use lifespan_tests::PATIENCE;
use lifespan_tests::client::{Http1, Http2, tcp};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tower::ServiceExt;

use crate::usage::Usage;
use crate::{size, this_test_alone};

static RELEASED: AtomicUsize = AtomicUsize::new(0);
static WORK_DONE: AtomicUsize = AtomicUsize::new(0);

#[lifespan]
struct App {
    #[input]
    fails: bool,

    #[resource(
        acquire = {
            let stop = cx.stop();
            cx.spawn(stop);
            vec![0; 100]
        },
        check = assert_eq!(db.len(), 100),
        release = { RELEASED.fetch_add(db.len() / 100, Relaxed); },
    )]
    db: Vec<u8>,

    #[hook(on_startup = if *fails { Err("as planned")? }, blocking)]
    migrations: (),

    #[per_request(acquire = db.clone())]
    tx: Vec<u8>,

    #[task(run = stop.await)]
    worker: Task,
}

async fn spawn(db: app::Db<'_>) {
    Handle::spawn(&db, async |db| WORK_DONE.fetch_add(db.len() / 100, Relaxed));
}

async fn everything(db: app::Db<'_>, _: app::Tx<'_>, _: lifespan::Stop) {
    drop(Handle::hold(&db));
    spawn(db).await;
}

async fn quit(db: app::Db<'_>) {
    Handle::request_stop(&db);
}

/// Takes signals, as a service does.
async fn serve() -> (SocketAddr, JoinHandle<Result<(), Error>>) {
    let router = Router::new().route("/spawn", get(spawn)).route("/quit", get(quit));
    let (listening, address) = oneshot::channel();
    let server = Server::new("127.0.0.1:0", router.route("/everything", get(everything)));
    let server = server.probes().on_listen(|address| listening.send(address).unwrap());
    let run = tokio::spawn(App::builder(false).serve(server));
    (address.await.unwrap(), run)
}

async fn ok(client: &mut Http1, path: &str) {
    assert_eq!(client.get(path).await.unwrap().status, 200);
}

/// Ten at a time, because each spends most of its time waiting.
async fn repeat(times: usize, work: impl AsyncFn()) {
    stream::iter(0..times).for_each_concurrent(10, |_| work()).await;
}

/// Whether this is the process that measures; if not, that one has passed.
fn is_alone() -> bool {
    let Some(mut alone) = this_test_alone() else {
        // So that planned failures do not go to stderr.
        tracing_subscriber::fmt().with_writer(std::io::sink).init();
        return true;
    };
    let output = alone.output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    println!("{said}");
    assert!(output.status.success() && said.contains("1 passed"));
    false
}

/// Does a tenth of the work to warm up, and then all of it. Returns how much it did in all.
async fn assert_flat(short: usize, full: usize, work: impl AsyncFn(usize)) -> usize {
    const RESIDENT_SLACK_KB: usize = 4 * 1024;
    // For buffers that reach a new peak. It is half a pointer for each piece of the short form.
    let heap_slack = 4 * short;
    let amount = size(short, full);

    work(amount / 10).await;
    let before = Usage::at_rest().await;
    work(amount).await;

    // A pause of the machine can look like rest, and an idle thread of tokio's stays for 10 s.
    let began = Instant::now();
    loop {
        let after = Usage::at_rest().await;
        if after.heap_bytes <= before.heap_bytes + heap_slack
            && after.resident_kb <= before.resident_kb + RESIDENT_SLACK_KB
            && after.threads <= before.threads
            && after.tasks <= before.tasks
            && after.descriptors <= before.descriptors
        {
            println!("{amount} times\nbefore: {before:?}\nafter:  {after:?}");
            return amount + amount / 10;
        }
        assert!(began.elapsed() < PATIENCE / 4, "before: {before:?}\nafter:  {after:?}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn start_and_stop_cycles() {
    if !is_alone() {
        return;
    }
    let cycle = async || {
        let (address, run) = serve().await;
        let stream = tcp(address).await.unwrap();
        // Or the machine would run out of ports, with all of them in TIME_WAIT.
        stream.set_zero_linger().unwrap();
        let mut client = Http1::over(stream);
        for path in ["/readyz", "/everything", "/quit"] {
            ok(&mut client, path).await;
        }
        drop(client);
        run.await.unwrap().unwrap();
    };
    assert_flat(2_000, 100_000, async |cycles| {
        repeat(cycles, cycle).await;
        assert_eq!([RELEASED.swap(0, Relaxed), WORK_DONE.swap(0, Relaxed)], [cycles; 2]);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn failed_starts() {
    if !is_alone() {
        return;
    }
    assert_flat(2_000, 100_000, async |cycles| {
        repeat(cycles, async || drop(App::builder(true).serve(()).await.unwrap_err())).await;
        assert_eq!(RELEASED.swap(0, Relaxed), cycles);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn requests_that_spawn() {
    const CLIENTS: usize = 10;
    if !is_alone() {
        return;
    }
    let (address, run) = serve().await;
    // One connection stays open throughout, so that what a connection keeps counts too.
    let http2 = Http2::connect(address).await.unwrap();
    let client = async |requests| {
        let mut http1 = Http1::connect(address).await.unwrap();
        for _ in 0..requests / 2 {
            ok(&mut http1, "/spawn").await;
            assert_eq!(http2.get("/everything").await.unwrap().status, 200);
        }
    };
    let requests = assert_flat(20_000, 1_000_000, async |requests| {
        join_all([requests / CLIENTS; CLIENTS].map(&client)).await;
    })
    .await;

    http2.get("/quit").await.unwrap();
    run.await.unwrap().unwrap();
    assert_eq!(WORK_DONE.load(Relaxed), requests);
}

static READ: AtomicUsize = AtomicUsize::new(0);
static OPEN: AtomicUsize = AtomicUsize::new(0);

#[lifespan]
struct Reloading {
    #[resource(acquire = READ.fetch_add(1, Relaxed), reload)]
    version: usize,

    #[resource(
        acquire = {
            let stop = cx.stop();
            cx.spawn(stop);
            OPEN.fetch_add(1, Relaxed);
            (*version, File::open("/dev/null")?)
        },
        check = assert_eq!(file.0, *version),
        release = { OPEN.fetch_sub(1, Relaxed); },
        on_change = rebuild,
    )]
    file: (usize, File),

    #[resource(acquire = if file.0 % 10 == 9 { Err("as planned")? }, on_change = rebuild)]
    veto: (),

    #[resource(acquire = *version, on_change = keep)]
    first_version: usize,

    #[task(run = { let _borrowed = file; stop.await }, on_change = rebuild)]
    worker: Task,
}

async fn one_generation(file: reloading::File<'_>, version: reloading::Version<'_>) {
    assert_eq!(file.0, *version);
}

/// One in ten fails, and each has a handle held across it and a request after it.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn reloads() {
    if !is_alone() {
        return;
    }
    let running = Reloading::builder().start().await.unwrap();
    let link = Handle::link(&running.handle());
    let router = Router::new().route("/", get(one_generation)).layer(PerRequestLayer);
    let router = router.with_state(link);
    assert_flat(2_000, 100_000, async |reloads| {
        let mut failed = 0;
        for _ in 0..reloads {
            let held = Handle::hold(&link.field::<reloading::File>().unwrap());
            failed += usize::from(link.reload().await.is_err());
            let response = router.clone().oneshot(Request::new(Body::empty())).await.unwrap();
            assert_eq!(response.status(), 200);
            drop(held);
        }
        assert_eq!(failed, reloads / 10);
    })
    .await;
    assert_eq!(OPEN.load(Relaxed), 1);
    running.shutdown().await.unwrap();
}
