//! Servers that follow one another.

use super::client::info_field;
use super::{Server, cmd, wait_until};

/// The flags of a server that follows the one on `port`.
pub fn following(port: u16) -> String {
    format!("--replicaof 127.0.0.1 {port}")
}

impl Server {
    /// A field of INFO replication or INFO stats; empty if there is none.
    #[track_caller]
    pub fn link_info(&self, field: &str) -> String {
        let info = self.client().ok("INFO replication stats").text();
        info_field(&info, field).unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn wait_for_info(&self, field: &str, value: &str) {
        wait_until(&format!("{field} is {value}"), || self.link_info(field) == value);
    }

    #[track_caller]
    pub fn follow(&self, port: u16) {
        self.client().ok(cmd!["REPLICAOF", "127.0.0.1", port]);
    }

    /// Returns once this replica has all that `primary` has.
    #[track_caller]
    pub fn catch_up_with(&self, primary: &Server) {
        // A new connection each time, because Sentinel closes them all when it moves a server.
        let info = |server: &Server| server.client().try_run("INFO replication");
        wait_until("the replica has caught up", || {
            let (Ok(ours), Ok(theirs)) = (info(self), info(primary)) else { return false };
            let (ours, theirs) = (ours.text(), theirs.text());
            let is_same = |field| info_field(&ours, field) == info_field(&theirs, field);
            let is_stopped = info_field(&ours, "master_link_stopped") == Some("1");
            assert!(!is_stopped, "the replica has stopped:\n{ours}");
            info_field(&ours, "master_link_status") == Some("up")
                && is_same("master_replid")
                && is_same("master_repl_offset")
        });
    }

    /// How many full and partial syncs this server has given.
    #[track_caller]
    pub fn syncs(&self) -> [usize; 2] {
        ["sync_full", "sync_partial_ok"].map(|field| self.link_info(field).parse().unwrap())
    }
}
