//! Workloads.

use crate::workload::Dataset;

pub fn datasets() -> Vec<Dataset> {
    Vec::new()
}
