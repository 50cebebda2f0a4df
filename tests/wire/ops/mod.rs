//! What operators use to watch and steer the server and its clients.

mod clients;
mod pause;
mod reports;
mod streaks;
mod tracking;
mod watching;

use crate::support::Client;

/// A field of INFO that holds a whole number.
#[track_caller]
fn count(client: &mut Client, field: &str) -> u64 {
    client.info(field).parse().unwrap()
}
