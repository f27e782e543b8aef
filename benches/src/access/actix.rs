//! What an actix-web request spends on reaching the state: extraction and the drop.

use std::hint::black_box;

use actix_web::test::{TestRequest, call_service, init_service};
use actix_web::web::Data;
use actix_web::{App, FromRequest, HttpRequest};
use anyhow::Result;
use futures_util::FutureExt;
use lifespan::actix::attach;
use lifespan::{Handle, Link, lifespan};

use crate::measure::{compare, cores, per_call};
use crate::table::{Target, Unit, row};

const ROUNDS: usize = 15;
const CALLS: u32 = 300_000;

#[lifespan]
struct Child {
    #[input]
    value: u64,
}

#[lifespan]
struct Parent {
    #[resource(acquire = 1)]
    own: u64,

    #[mount(with = Child::builder(2))]
    child: Child,
}

pub fn run() -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let running = runtime.block_on(Parent::builder().start())?;
    let (link, shared) = (Handle::link(&running.handle()), Data::new(1_u64));
    let request = || request(link, shared.clone());

    for (threads, on) in [(1, "one core"), (cores(), "all cores")] {
        let [field, mounted, data] = compare(
            ROUNDS,
            [
                &|| extracted(threads, request, |own: parent::Own<'_>| *own),
                &|| extracted(threads, request, |value: child::Value<'_>| *value),
                &|| extracted(threads, request, |data: Data<u64>| **data),
            ],
        )?;
        for (work, ours) in [("a field", field), ("a mounted field", mounted)] {
            let work = format!("{work}, {on}");
            row(&work, ours, "`web::Data`", data, Unit::Seconds, Target::Better(1.0));
        }
    }
    Ok(())
}

/// One that has been through an app, and so has the app's data.
fn request(link: Link<Parent>, data: Data<u64>) -> HttpRequest {
    let routed = async {
        let app = init_service(attach(App::new().app_data(data), link)).await;
        call_service(&app, TestRequest::get().to_request()).await.request().clone()
    };
    routed.now_or_never().expect("an empty app waits for nothing")
}

fn extracted<E: FromRequest>(
    threads: usize,
    request: impl Fn() -> HttpRequest + Sync,
    read: impl Fn(E) -> u64 + Sync,
) -> Result<f64> {
    let read = &read;
    Ok(per_call(threads, CALLS, || {
        let request = request();
        move || {
            let extracted = E::extract(black_box(&request)).now_or_never().and_then(Result::ok);
            black_box(read(extracted.expect("the state is there")));
        }
    }))
}
