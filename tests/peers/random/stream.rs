//! Random commands of the stream family.

use super::Family;

pub const FAMILY: Family = Family { name: "stream", wrong_type: "SET other text", rules: &[] };
