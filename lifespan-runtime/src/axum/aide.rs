//! Tells aide that our extractors and errors add nothing to an operation's description.

use aide::{OperationInput, OperationOutput};

use crate::base::Stop;
use crate::per_request::PerRequest;
use crate::state::{Handle, Key, Reject, RequestKey, Unavailable};

impl<K: Key> OperationInput for Handle<'_, K> {}

impl<K: RequestKey> OperationInput for PerRequest<'_, K> {}

impl OperationInput for Stop {}

impl OperationOutput for Reject {
    type Inner = ();
}

impl OperationOutput for Unavailable {
    type Inner = ();
}
