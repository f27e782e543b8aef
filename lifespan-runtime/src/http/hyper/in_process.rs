//! Opens a service without a connection, for the test kit.

use super::{Connect, Peer, Respond};

impl Connect {
    pub(crate) async fn open_in_process(self) -> Respond {
        (self.0)()(Peer::default()).await
    }
}
