//! Stands in for `systemd.rs` without its feature, and where there is no systemd.

use crate::run::Run;

#[derive(Default)]
pub(super) struct Systemd(());

impl Systemd {
    pub(super) fn ready(&self) {}

    pub(super) fn stopping(&self) {}

    pub(super) async fn keep_informed(&self, _: &Run) {}
}
