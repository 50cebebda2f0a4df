//! Random commands of the hash family.

use super::Family;

pub const FAMILY: Family = Family { name: "hash", wrong_type: "SET other text", rules: &[] };
