//! Builds a router's layers once.
//!
//! Until `with_state` is called, an axum router builds a handler's layers again for each request,
//! so a concurrency limit or a cache starts from nothing every time.

use std::any::Any;

use axum::Router;
use axum::routing::{IntoMakeService, MethodRouter};
use futures_util::FutureExt;
use tower::Service;

/// Any other type stays as it is: a router inside another service cannot be reached.
pub(crate) fn prepared<S: 'static>(mut service: S) -> S {
    replace(&mut service, |router: &mut Router| std::mem::take(router).with_state(()));
    replace(&mut service, |router: &mut MethodRouter| std::mem::take(router).with_state(()));
    #[cfg(feature = "tonic")]
    replace(&mut service, |routes: &mut tonic::service::Routes| std::mem::take(routes).prepare());
    service
}

/// The router that `make` would clone for every connection, if that is all that it does.
pub(super) fn shared_router(make: &mut dyn Any) -> Option<Router> {
    make.downcast_mut::<IntoMakeService<Router>>()?.call(()).now_or_never()?.ok()
}

fn replace<T: 'static>(service: &mut dyn Any, with: impl FnOnce(&mut T) -> T) {
    if let Some(service) = service.downcast_mut() {
        *service = with(service);
    }
}
