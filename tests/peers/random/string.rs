//! Random commands of the string family.

use super::Family;

pub const FAMILY: Family = Family { name: "string", wrong_type: "RPUSH other item", rules: &[] };
