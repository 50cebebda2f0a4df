//! The commands and categories that Redis 8 and Valkey have and this server lacks.
//!
//! Users bring ACL rules and `rename-command` lines that name them. Those are accepted, and change
//! nothing.

/// A name that ends in `|` or `.` stands for all that it starts.
const FOREIGN: &str = "
    @array @cms @cuckoo @json @search @tdigest @timeseries @topk
    bf. cf. cms. ft. _ft. json. search. tdigest. timeseries. topk. ts.
    arcount ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems arlen armget
    armset arnext arop arring arscan arseek arset
    vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim
    xackdel xcfgset xdelex xidmprecord xnack
    cluster| debug| module| hotkeys hotkeys| commandlog commandlog| restore-asking sentinel trimslots
    client|capa client|import-source delifeq script|show";

/// The name must be in lower case.
pub fn is_foreign(name: &[u8]) -> bool {
    FOREIGN.split_whitespace().any(|known| match name.strip_prefix(known.as_bytes()) {
        Some(rest) => rest.is_empty() != known.ends_with(['|', '.']),
        None => false,
    })
}
