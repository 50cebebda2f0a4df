//! Random commands of the bloom family.

use super::Family;

pub const FAMILY: Family = Family { name: "bloom", wrong_type: "SET other text", rules: &[] };
