//! Building blocks that know nothing of fields, handles or servers.

pub(crate) mod clock;
pub(crate) mod output;
pub(crate) mod stall;
mod stop;
pub(crate) mod sync;
pub(crate) mod thread;
pub(crate) mod time;
pub(crate) mod tracker;

pub use self::stop::Stop;
pub(crate) use self::stop::WATCHES_THE_STOP;
