//! Publishing.

use fastrand::Rng;

use super::text;
use crate::support::{Command, cmd};
use crate::workload::{Dataset, Row};

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    vec![
        Dataset::empty([
            Row::rate("pubsub/publish", "PUBLISH of 24 bytes to 1 subscriber", publish)
                .subscribers(1, "SUBSCRIBE news").target(2.0),
            Row::rate("pubsub/publish-10", "The same to 10 subscribers", publish)
                .subscribers(10, "SUBSCRIBE news").target(2.0),
        ]),
    ]
}

fn publish(r: &mut Rng) -> Command {
    cmd!["PUBLISH", "news", text(r, 24)]
}
