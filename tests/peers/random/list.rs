//! Random commands of the list family.

use super::Family;

pub const FAMILY: Family = Family { name: "list", wrong_type: "SET other text", rules: &[] };
