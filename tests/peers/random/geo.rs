//! Random commands of the geo family.

use super::Family;

pub const FAMILY: Family = Family { name: "geo", wrong_type: "SET other text", rules: &[] };
