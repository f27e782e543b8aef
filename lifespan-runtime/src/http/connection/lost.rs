//! The one place where a request that gets no whole answer is reported.

use std::fmt::Display;

use crate::base::output::alert;

pub(crate) enum Lost<'a> {
    /// A request whose head was read.
    Request { method: &'a str, path: &'a str, cause: Cause },
    /// Connections that were never read, so nothing is known of their requests.
    Queued { reason: &'a dyn Display },
}

#[derive(Clone, Copy)]
pub(crate) enum Cause {
    /// Its time ran out, or its client hung up, during the stop.
    Stop,
    /// Its client took none of the response for too long.
    Stall,
}

impl Lost<'_> {
    pub(crate) fn report(self) {
        match self {
            Self::Request { method, path, cause } => {
                let message = match cause {
                    Cause::Stop => "request dropped during the stop",
                    Cause::Stall => "request dropped because its client stopped reading",
                };
                alert!(warn, { %method, path }, message, format_args!("{message}: {method} {path}"));
            }
            Self::Queued { reason } => {
                let (message, error) = ("queued connections dropped", reason.to_string());
                alert!(warn, { error }, message, format_args!("{message}: {error}"));
            }
        }
    }
}
