//! Random commands of the sort family.

use super::Family;

pub const FAMILY: Family = Family { name: "sort", wrong_type: "SET other text", rules: &[] };
