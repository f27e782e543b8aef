//! What goes on around the service while the storm lasts: reloads, requests, holds and probes.

use std::any::Any;
use std::convert::Infallible;

use axum::extract::{FromRequestParts, Request};
use axum::http::request::Parts;
use axum::response::Response;
use lifespan::axum::PerRequestLayer;
use lifespan::{Handle, Key, Link};
use tower::{Layer, ServiceExt, service_fn};

use super::case::{ROOT_FIELDS, Role};
use super::model::{self, Glimpse};
use super::tables::{At, State};
use super::world::{Sight, Use, Value, Weather, World};

/// A handle of any type, and the use of what it reaches, which ends first.
pub type Held = (Use, Box<dyn Any + Send>);

#[derive(Clone, Copy)]
pub struct Client {
    pub world: &'static World,
    pub link: Link<State>,
}

impl Client {
    /// Whether there is to be another round, after a pause. The last may begin during the stop.
    async fn goes_on(self) -> bool {
        let was_stopping = self.world.ledger().is_stopping;
        self.world.pause().await;
        self.world.weather() == Weather::Storm && !was_stopping
    }

    /// The newest values, until the links close.
    pub fn sight(self) -> Option<Sight> {
        let state = self.link.get().ok()?;
        let sight = state.sight();
        drop(self.world.reach(&sight));
        model::is_one_generation(self.world, &sight);
        Some(sight)
    }

    pub async fn reload(self) {
        while self.goes_on().await {
            let Some(before) = self.sight() else { return };
            let first_new = self.world.ledger().values.len();
            self.world.log("a reload is asked for".into());
            let result = self.link.reload().await;
            self.world.log(format!("the reload gives {result:?}"));
            match (result, self.sight()) {
                (Ok(reloaded), Some(after)) => {
                    model::only_what_changed_is_replaced(self.world, &before, &after, &reloaded);
                }
                (Ok(_), None) => {}
                (Err(error), after) => {
                    model::a_failed_reload_changes_nothing(
                        self.world, &before, after, first_new, &error,
                    );
                }
            }
        }
    }

    pub async fn probe(self) {
        while self.goes_on().await {
            if let Ok(state) = self.link.get() {
                Handle::health(&state).await;
            }
        }
    }

    pub async fn request(self) {
        let handler = service_fn(move |request: Request| async move {
            let (mut parts, mut glimpses, mut kept) =
                (request.into_parts().0, Vec::new(), Vec::new());
            for _ in 0..4 {
                if let Some((glimpse, held)) = self.extract_any(&mut parts).await {
                    glimpses.push(glimpse);
                    kept.extend(held.filter(|_| self.world.below(2) == 0));
                }
                self.world.pause().await;
            }
            model::a_request_sees_one_generation(self.world, &glimpses);
            Ok::<Response, Infallible>(Response::default())
        });
        while self.goes_on().await {
            let request = Request::new(axum::body::Body::empty());
            PerRequestLayer.layer(handler).oneshot(request).await.unwrap();
        }
    }

    /// Keeps handles across reloads, with no request around them. Gives the last if it overstays.
    pub async fn hold(self) -> Option<Held> {
        let mut held = None;
        while self.goes_on().await {
            let mut parts = Request::new(()).into_parts().0;
            held = self.extract_any(&mut parts).await.and_then(|(_, held)| held);
            drop(parts);
            for _ in 0..self.world.below(6) {
                self.world.pause().await;
            }
            held.take_if(|_| !self.world.case.overstays);
        }
        held
    }

    /// A random field of the outermost struct or, in place of a task, the whole state.
    async fn extract_any(self, parts: &mut Parts) -> Option<(Glimpse, Option<Held>)> {
        let position = self.world.below(ROOT_FIELDS + 2);
        let id = self.world.case.members(None).nth(position);
        let role = id.map_or(Role::Task, |id| self.world.case.fields[id].role);
        let own = |value: &Value| vec![(id.unwrap(), Some(*value))];
        macro_rules! by_index {
            ($($index:literal)*) => {
                match (role, position + 1) {
                    $((Role::Resource, $index) => self.extract::<At<$index, Value>>(parts, own).await,)*
                    $((Role::Mount, $index) => self.extract::<At<$index, State>>(parts, State::sight).await,)*
                    _ => self.extract::<State>(parts, State::sight).await,
                }
            };
        }
        let (sight, held) = by_index!(1 2 3 4 5 6 7)?.unzip();
        let sight = sight.unwrap_or_else(|| vec![(id.unwrap(), None)]);
        Some((Glimpse { sight, through_a_struct: role != Role::Resource }, held))
    }

    /// `None` once the links have closed, and `Some(None)` for a field that is absent or lost.
    async fn extract<K: Key<State = State>>(
        self,
        parts: &mut Parts,
        see: impl FnOnce(&K::Value) -> Sight,
    ) -> Option<Option<(Sight, Held)>> {
        let handle =
            Option::<Handle<'static, K>>::from_request_parts(parts, &self.link).await.ok()?;
        Some(handle.map(|handle| {
            let sight = see(&handle);
            let used = self.world.reach(&sight);
            let handle = if self.world.below(2) == 0 { Handle::hold(&handle) } else { handle };
            (sight, (used, Box::new(handle) as _))
        }))
    }
}
