//! SORT.

use super::{MILLION, any, name};
use crate::support::{Command, cmd};
use crate::workload::{Dataset, Row};

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    vec![
        Dataset::new(|load| load.each(1000, |r, i| cmd!["RPUSH", name("ids:", i), (0..100).map(|_| r.usize(..MILLION)).collect::<Command>()]), [
            Row::time("sort/numbers", "SORT of a list of 100 numbers", |r| cmd!["SORT", any(r, "ids:", 1000)]),
        ]),
    ]
}
