//! Random commands of the bitmap family.

use super::Family;

pub const FAMILY: Family = Family { name: "bitmap", wrong_type: "RPUSH other item", rules: &[] };
