//! What a run tells the outside: its errors, its health and its events.

mod checks;
mod control;
mod error;
mod event;
mod failures;
mod health;
mod problem;
mod reporter;
mod returned;

pub(crate) use self::control::{Cause, Control, Signal};
pub(crate) use self::error::printing;
pub use self::error::{Action, BoxError, Error, Failure, FailureKind};
pub use self::event::{DropCause, Event};
pub use self::health::{Health, Phase, Status};
pub(crate) use self::problem::Problem;
pub(crate) use self::reporter::{Listener, Reporter, Stale};
pub(crate) use self::returned::error_in;

/// A field's position in declaration order, with the fields of each mount after that mount.
pub(crate) type FieldId = usize;
