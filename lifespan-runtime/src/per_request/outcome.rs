//! How a request ended.

/// `outcome` in a per-request field's `release`; see [`PerRequest`](crate::PerRequest) for one.
///
/// ```
/// use lifespan::Outcome;
///
/// assert!(Outcome::Status(303).is_success());
/// assert!(!Outcome::Status(409).is_success());
/// assert!(!Outcome::Rejected(303).is_success());
/// assert!(!Outcome::Cancelled.is_success());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The response has this HTTP status.
    Status(u16),
    /// The response is a [`Reject`](crate::Reject), and has this HTTP status.
    Rejected(u16),
    /// The response has this gRPC status code. One whose head carries none counts as OK, which is 0.
    Grpc(u16),
    /// The client went away, the stop dropped the request, or the value was still held when the
    /// response was ready. Also for a value that was acquired only after a successful response.
    Cancelled,
    /// The handler panicked.
    Panicked,
}

impl Outcome {
    /// True for a `Status` below 400, so also for a redirect, and for gRPC's OK.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Status(..400) | Self::Grpc(0))
    }
}
