//! Listeners, connections, timers and signals. It knows nothing of how any type is stored.
//!
//! One loop owns the engine and every connection, so nothing is locked or shared. Each turn it
//! asks tokio which sockets are ready, runs what they have sent, and sends the replies.

mod connection;
mod dial;
mod link;
mod listener;
mod network;
mod process;
mod tls;
mod wakeups;

use std::rc::Rc;

use crate::config::Config;
use crate::engine::Engine;
use network::Network;

/// Serves until told to stop. An error is a one-line reason why it could not start.
pub fn run(mut config: Config) -> Result<(), String> {
    process::prepare(&mut config)?;
    let network = Rc::new(Network::open(&config)?);
    let _socket_file = listener::SocketFile::of(&config);
    let mut engine = Engine::new(config)?;
    let host = Rc::clone(&network);
    engine.host = Rc::new(move |engine| host.interlude(engine));
    engine.targets.dial = dial::dial;
    engine.open_data()?;
    process::ready(&engine.config);
    while !engine.stopping {
        match engine.start_link() {
            Some(attempt) => link::attempt(&network, &mut engine, &attempt),
            None => network.step(&mut engine),
        }
    }
    process::finish(&engine.config);
    // The system takes memory back far sooner than dropping every key would.
    std::mem::forget(engine);
    Ok(())
}
