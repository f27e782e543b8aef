//! Handles and links, through which users reach the fields.

mod access;
mod handle;
mod key;
mod lease;
mod link;
mod newest;
mod queue;
mod reject;
mod reload;
mod shortcuts;
mod slot;
mod spawn;
mod view;

pub(crate) use self::access::{Access, Owner};
pub use self::handle::Handle;
pub use self::key::{Contains, Exclusive, Key, Lifespan, MountKey, RequestKey, RouterState};
pub(crate) use self::lease::{Lease, Origin};
pub(crate) use self::link::Reason;
pub use self::link::{Extractor, Link, Unavailable};
pub(crate) use self::newest::Newest;
pub(crate) use self::queue::Queue;
pub use self::reject::Reject;
pub use self::reload::Reloaded;
pub(crate) use self::reload::{ReloadRequest, Reloads};
pub(crate) use self::slot::{Reservation, Slot};
pub use self::spawn::JoinHandle;
pub(crate) use self::view::Pin;
