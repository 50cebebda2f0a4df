//! Random commands of the transactions family.

use super::Family;

pub const FAMILY: Family =
    Family { name: "transactions", wrong_type: "SET other text", rules: &[] };
