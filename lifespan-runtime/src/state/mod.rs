//! Handles and links, through which users reach the fields.

mod access;
mod handle;
mod key;
mod lease;
mod link;
mod queue;
mod shortcuts;
mod slot;
mod spawn;

pub(crate) use self::access::{Access, Owner};
pub use self::handle::Handle;
pub use self::key::{Contains, Key, Lifespan, MountKey, RequestKey, RouterState};
pub(crate) use self::lease::{Lease, Origin};
pub(crate) use self::link::Reason;
pub use self::link::{Extractor, Link, Unavailable};
pub(crate) use self::queue::Queue;
pub(crate) use self::slot::{Reservation, Slot};
pub use self::spawn::JoinHandle;
