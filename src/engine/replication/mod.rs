//! This server's place among its copies.

use super::Engine;
use super::admin::Report;

impl Engine {
    /// As HELLO names it.
    pub(super) fn role(&self) -> &'static str {
        "master"
    }

    pub(super) fn report_replication(&self, report: &mut Report) {
        report.field("role", self.role());
    }
}
