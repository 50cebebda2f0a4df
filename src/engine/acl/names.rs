//! The commands and categories that a rule may name.

use crate::engine::registry::{Registry, Row};

/// What Redis 8 and Valkey have and this server lacks. Users bring rules that name them, and such
/// a rule is kept but changes nothing. A name that ends in `|` or `.` stands for all that it starts.
const FOREIGN: &str = "
    @array @cms @cuckoo @json @search @tdigest @timeseries @topk
    bf. cf. cms. ft. _ft. json. search. tdigest. timeseries. topk. ts.
    arcount ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems arlen armget
    armset arnext arop arring arscan arseek arset
    vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim
    xackdel xcfgset xdelex xidmprecord xnack
    cluster| debug| module| hotkeys hotkeys| commandlog commandlog| restore-asking trimslots
    client|capa client|import-source delifeq script|show";

/// Rules go by a command's own name, whatever `rename-command` has made of it.
pub fn row<'a>(registry: &'a Registry, name: &[u8]) -> Option<&'a Row> {
    registry.rows.iter().find(|row| row.spec.name.as_bytes() == name)
}

pub fn is_foreign(name: &[u8]) -> bool {
    FOREIGN.split_whitespace().any(|known| match name.strip_prefix(known.as_bytes()) {
        Some(rest) => rest.is_empty() != known.ends_with(['|', '.']),
        None => false,
    })
}
