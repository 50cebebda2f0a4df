//! Random commands of the set family.

use super::Family;

pub const FAMILY: Family = Family { name: "set", wrong_type: "SET other text", rules: &[] };
