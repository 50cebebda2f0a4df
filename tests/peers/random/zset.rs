//! Random commands of the zset family.

use super::Family;

pub const FAMILY: Family = Family { name: "zset", wrong_type: "SET other text", rules: &[] };
