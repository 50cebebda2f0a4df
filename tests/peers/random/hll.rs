//! Random commands of the hll family.

use super::Family;

pub const FAMILY: Family = Family { name: "hll", wrong_type: "RPUSH other item", rules: &[] };
