//! Limits the methods that run at once for one connection.

use std::future::ready;
use std::sync::Arc;

use axum::response::IntoResponse;
use futures_util::FutureExt;
use http::StatusCode;
use tokio::sync::Semaphore;
use tonic::Status;

use crate::http::hyper::{Respond, is_grpc};

pub(super) fn limited(respond: Respond, most: usize, load_shed: bool) -> Respond {
    let turns = Arc::new(Semaphore::new(most.min(Semaphore::MAX_PERMITS)));
    Box::new(move |request| {
        let (turns, free) = (turns.clone(), turns.clone().try_acquire_owned());
        if free.is_err() && load_shed {
            let refusal = match is_grpc(request.headers()) {
                true => Status::resource_exhausted("too many calls").into_http(),
                false => StatusCode::SERVICE_UNAVAILABLE.into_response(),
            };
            return ready(refusal).boxed();
        }
        // The service is not called until this is polled.
        let call = respond(request);
        Box::pin(async move {
            let _turn = match free {
                Ok(turn) => Ok(turn),
                Err(_) => turns.acquire_owned().await,
            };
            call.await
        })
    })
}
