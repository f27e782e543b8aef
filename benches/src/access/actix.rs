//! Under actix-web: extraction and the drop.

use std::hint::black_box;

use actix_web::test::{TestRequest, call_service, init_service};
use actix_web::web::Data;
use actix_web::{App, FromRequest, HttpRequest};
use anyhow::Result;
use futures_util::FutureExt;
use lifespan::Link;
use lifespan::actix::attach;

use super::{Both, CALLS, Parent, ROUNDS, Resource, parent, small};
use crate::measure::{compare, per_call};
use crate::table::{Target, Unit, row};

pub(super) fn run(threads: usize, on: &str, link: Link<Parent>) -> Result<()> {
    let (one, other) = (Data::new(Resource::default()), Data::new([Resource::default()]));
    let request = || request(link, &one, &other);
    let [field, mounted, derived, data, two] = compare(
        ROUNDS,
        [
            &|| extracted(threads, request, |own: parent::Own<'_>| *own),
            &|| extracted(threads, request, |value: small::Value<'_>| *value),
            &|| extracted(threads, request, |both: Both<'_>| *both.own + *both.mounted),
            &|| extracted(threads, request, |data: Data<Resource>| data.0),
            &|| {
                extracted(
                    threads,
                    request,
                    |(one, other): (Data<Resource>, Data<[Resource; 1]>)| one.0 + other[0].0,
                )
            },
        ],
    )?;
    for (work, ours, beside, theirs) in [
        ("a field", field, "`web::Data`", data),
        ("a mounted field", mounted, "`web::Data`", data),
        ("a derived extractor of two", derived, "two `web::Data`", two),
    ] {
        row(
            &format!("actix-web: {work}, {on}"),
            ours,
            beside,
            theirs,
            Unit::Seconds,
            Target::Better(1.0),
        );
    }
    Ok(())
}

/// One that has been through an app, and so has the app's data.
fn request(link: Link<Parent>, one: &Data<Resource>, other: &Data<[Resource; 1]>) -> HttpRequest {
    let routed = async {
        let app =
            init_service(attach(App::new().app_data(one.clone()).app_data(other.clone()), link))
                .await;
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
