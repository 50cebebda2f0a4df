//! Unusual values, which must come back from the log as they were.

use super::*;
use crate::support::Command;

#[test]
fn fields_that_expired_before_a_move_stay_gone() {
    let mut server = Server::with(LOGGING);
    for verb in ["RENAMENX", "COPY", "MOVE", "RESTORE"] {
        let mut c = server.client();
        c.pipeline(["DEBUG SET-ACTIVE-EXPIRE 0", "FLUSHALL", "SET new v EX 10", "SELECT 1"]);
        c.pipeline(["HSETEX new EX 10 FIELDS 1 f 10", "SET old v EX 10"]);
        let payload = c.ok("DUMP new").bytes().to_vec();
        c.advance_clock(10_001);
        let (db, key, command) = match verb {
            "MOVE" => (0, "new", cmd![verb, "new", 0]),
            "RESTORE" => {
                c.ok("SELECT 0");
                (0, "new", cmd![verb, "new", 0, payload])
            }
            _ => (1, "old", cmd![verb, "new", "old"]),
        };
        c.ok(command);
        c.ok(cmd!["SELECT", db]);
        c.check(cmd!["HINCRBY", key, "f", 1], "1");
        server.restart();
        let mut c = server.client();
        c.ok(cmd!["SELECT", db]);
        assert_eq!(c.run(cmd!["HGET", key, "f"]).to_string(), "'1'", "after {verb}");
    }
}
