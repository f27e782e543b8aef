//! Generated code sets off no lint, and allows none that the user forbids.

#![forbid(unused, nonstandard_style, rust_2018_idioms)]
#![forbid(unused_qualifications, unused_results, unused_lifetimes, single_use_lifetimes)]
#![forbid(private_interfaces, private_bounds, trivial_casts, let_underscore_drop, deprecated)]
#![deny(clippy::all, clippy::pedantic, clippy::nursery)]

use std::io;
use std::time::Duration;

use lifespan::{Handle, Stop, Task, lifespan};

struct Private(u8);

impl Private {
    async fn open(size: u8) -> io::Result<Self> {
        tokio::task::yield_now().await;
        Ok(Self(size))
    }

    async fn ping(&self) -> io::Result<u8> {
        Ok(Self::open(self.0).await?.0)
    }
}

async fn consume(text: String, stop: Stop) {
    stop.await;
    drop(text);
}

#[lifespan]
pub struct Child {
    #[input]
    size: u8,
}

#[lifespan(concurrent)]
pub struct App {
    #[input]
    size: u8,
    #[input]
    text: String,
    #[resource(acquire = 1)]
    _guard: u8,
    #[resource(acquire = Private::open(*size).await?, check = private.ping().await?, check_timeout = Duration::from_secs(2), release = drop(private.ping().await))]
    private: Private,
    #[resource(when = *size > 0, on_error = degrade, retry = 2, timeout = Duration::from_secs(1), acquire = {
        cx.spawn(cx.stop().into_future());
        Private::open(1).await?
    })]
    degraded: Option<Private>,
    #[resource(acquire = (*size, 1), reload_every = "1h", reload_on = futures_util::stream::pending::<()>())]
    limits: (u8, u8),
    #[resource(acquire = limits.0 + limits.1, on_change = rebuild)]
    total: u8,
    #[resource(blocking, acquire = String::new(), release = drop(blocking))]
    blocking: String,
    #[hook(before_serving = (), after_serving = (), release_timeout = none)]
    hook: (),
    #[mount(with = Child::builder(*size), after = [hook])]
    child: Child,
    #[resource(acquire = *child.size())]
    copy: u8,
    #[per_request(acquire = request.uri.to_string(), release = assert!(outcome.is_success()))]
    uri: String,
    #[task(take = [text], run = consume(text, stop).await)]
    consumer: Task,
    #[task(every = "1h", run = _ = app.private().ping().await?)]
    pinger: Task,
}

#[derive(lifespan::Extract)]
struct Context<'a> {
    private: app::Private<'a>,
}

#[lifespan::debug_handler]
async fn handler(context: Context<'_>, app: Handle<'_, App>) -> String {
    format!("{:?}", context.private.ping().await.map(|size| size + app.size()))
}

#[test]
fn a_struct_with_every_kind_of_field_runs() {
    drop(axum::routing::get::<_, _, lifespan::Link<App>>(handler));
    let size = App::builder(4, String::new()).scope(async |app| *app.child().size());
    // `#[tokio::test]` allows a lint that is forbidden here.
    assert_eq!(tokio::runtime::Runtime::new().unwrap().block_on(size).unwrap(), 4);
}
