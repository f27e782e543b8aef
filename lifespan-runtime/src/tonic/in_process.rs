//! Answers calls without a connection, for the test kit.

use super::handles::Target;
use super::{GrpcService, deadline};
use crate::http::hyper::Respond;

pub(crate) async fn respond_in_process(service: impl GrpcService) -> Respond {
    let respond = service.answer_calls().open_in_process().await;
    Box::new(move |mut request| {
        let target = Target(request.uri().clone());
        request.extensions_mut().insert(target);
        deadline::within(deadline::asked_for(request.headers()), respond(request))
    })
}
