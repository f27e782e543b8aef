//! Under axum: the router's clones of its state, extraction and the drop.

use std::hint::black_box;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Extension, FromRef, FromRequestParts, State};
use axum::http::Request;
use axum::http::request::Parts;
use futures_util::FutureExt;
use lifespan::{Handle, Link};

use super::{Both, CALLS, Large, Parent, ROUNDS, Resource, Small, large, small};
use crate::measure::{compare, per_call};
use crate::table::{Target, Unit, row};

#[derive(Clone, Default, FromRef)]
struct Pair {
    one: Arc<Resource>,
    other: Arc<[Resource; 1]>,
}

#[derive(FromRequestParts)]
#[from_request(state(Pair))]
struct BothStates {
    one: State<Arc<Resource>>,
    other: State<Arc<[Resource; 1]>>,
}

pub(super) fn run(
    threads: usize,
    on: &str,
    small: Link<Small>,
    large: Link<Large>,
    parent: Link<Parent>,
) -> Result<()> {
    let arc = Arc::<Resource>::default();
    let pair = Pair::default();
    let arcs: [Arc<Resource>; 8] = Default::default();

    let [field, of_200, whole, mounted, derived, state, two, both, eight, extension] = compare(
        ROUNDS,
        [
            &|| routed(threads, &small, |value: small::Value<'_>| *value),
            &|| routed(threads, &large, |value: large::Value199<'_>| *value),
            &|| routed(threads, &large, |app: Handle<'_, Large>| *app.value199()),
            &|| routed(threads, &parent, |value: small::Value<'_>| *value),
            &|| routed(threads, &parent, |both: Both<'_>| *both.own + *both.mounted),
            &|| routed(threads, &arc, |State(arc): State<Arc<Resource>>| arc.0),
            &|| routed(threads, &pair, |State(pair): State<Pair>| pair.one.0 + pair.other[0].0),
            &|| routed(threads, &pair, |both: BothStates| both.one.0.0 + both.other[0].0),
            &|| routed(threads, &arcs, |State(arcs): State<[Arc<Resource>; 8]>| arcs[7].0),
            &|| Ok(through_extension(threads, &arc)),
        ],
    )?;

    let all = threads > 1;
    let on_all = |times| Target::Better(if all { times } else { 1.0 });
    let show = |work: &str, ours, beside, theirs, target| {
        row(&format!("{work}, {on}"), ours, beside, theirs, Unit::Seconds, target);
    };
    show("a field", field, "`State<Arc<_>>`", state, on_all(3.0));
    show("a field", field, "`State` of 8 `Arc`s", eight, on_all(10.0));
    show("a field", field, "`Extension`", extension, on_all(3.0));
    show("a field of 200", of_200, "`State<Arc<_>>`", state, Target::Better(1.0));
    show("the whole state of 200", whole, "`State<Arc<_>>`", state, Target::Better(1.0));
    show("a mounted field", mounted, "`State<Arc<_>>`", state, Target::Better(1.0));
    show("a derived extractor of two", derived, "`State` of 2 `Arc`s", two, Target::Better(1.0));
    show("a derived extractor of two", derived, "axum's own derive", both, Target::Better(1.0));
    Ok(())
}

/// axum clones a router's state three times a request.
fn routed<S, E>(threads: usize, state: &S, read: impl Fn(E) -> u64 + Sync) -> Result<f64>
where
    S: Clone + Sync,
    E: FromRequestParts<S>,
{
    let read = &read;
    Ok(per_call(threads, CALLS, || {
        let mut parts = head();
        move || {
            let clones = [state.clone(), state.clone(), state.clone()];
            black_box(read(extract(&mut parts, &black_box(&clones)[2])));
        }
    }))
}

/// The layer is cloned with its route, and puts another clone into the request.
fn through_extension(threads: usize, arc: &Arc<Resource>) -> f64 {
    per_call(threads, CALLS, || {
        let mut parts = head();
        move || {
            let layer = black_box(arc.clone());
            parts.extensions.insert(layer.clone());
            let Extension(arc): Extension<Arc<Resource>> = extract(&mut parts, &());
            black_box(arc.0);
            parts.extensions.clear();
        }
    })
}

fn head() -> Parts {
    Request::new(()).into_parts().0
}

#[inline]
fn extract<S, E: FromRequestParts<S>>(parts: &mut Parts, state: &S) -> E {
    let extracted = E::from_request_parts(parts, state).now_or_never().and_then(Result::ok);
    extracted.expect("the state is there")
}
