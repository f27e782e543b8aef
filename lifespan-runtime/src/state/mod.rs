//! Where values live, and the handles through which they are reached.

mod cell;
mod deps;
mod handle;
mod key;
mod lease;
mod link;
mod shortcuts;
mod slot;
mod spawn;
mod store;

pub(crate) use self::cell::Stored;
pub use self::cell::{Cell, empty_cell};
pub use self::deps::Deps;
pub use self::handle::Handle;
pub use self::key::{Contains, Key, Lifespan, MountKey, RequestKey, RouterState};
pub(crate) use self::lease::{Lease, Origin};
pub(crate) use self::link::Reason;
pub use self::link::{Link, Unavailable};
pub(crate) use self::slot::{Reservation, Slot};
pub use self::spawn::JoinHandle;
pub(crate) use self::store::Store;
