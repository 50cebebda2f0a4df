//! Calling a primary: the handshake, and the snapshot if there is one.
//!
//! The steps are written one after another, and run turns of the loop whenever they wait or have
//! worked for a moment. So a snapshot is loaded as it arrives, on the keyspace's own thread,
//! while clients go on reading the old data. Once it is in step, the link is a connection like
//! any other.

mod line;
mod payload;

use std::io;

use super::network::Network;
use crate::engine::{Attempt, Engine, LinkProgress, Position, parse_id};
use line::Line;

/// Returns once the link is up, or the attempt has failed or been called off.
pub fn attempt(network: &Network, engine: &mut Engine, attempt: &Attempt) {
    if let Err(error) = link(network, engine, attempt) {
        engine.link_failed(&error.to_string());
    }
}

fn link(network: &Network, engine: &mut Engine, attempt: &Attempt) -> io::Result<()> {
    let (mut line, peer) = Line::open(network, engine, &attempt.host, attempt.port)?;
    line.report(LinkProgress::Greeting)?;
    greet(&mut line, attempt)?;
    let answer = line.ask(&attempt.psync)?.map_err(|refusal| refused("PSYNC", &refusal))?;
    let unexpected = || refused("PSYNC", &answer);
    match answer.split(' ').collect::<Vec<_>>()[..] {
        ["CONTINUE"] => line.engine().resume_history(None).map_err(io::Error::other)?,
        ["CONTINUE", id] => {
            let id = parse_id(id.as_bytes()).ok_or_else(unexpected)?;
            line.engine().resume_history(Some(id)).map_err(io::Error::other)?;
        }
        ["FULLRESYNC", id, offset] => {
            let position = Position::parse(id.as_bytes(), offset.as_bytes(), 0);
            let position = position.ok_or_else(unexpected)?;
            line.engine().end_failover();
            payload::load(&mut line, position)?;
        }
        _ => return Err(unexpected()),
    }
    let stream = line.into_stream();
    engine.end_failover();
    network.add_connection(engine.link_is_up(peer), stream);
    Ok(())
}

fn greet(line: &mut Line, attempt: &Attempt) -> io::Result<()> {
    let wants_login =
        |refusal: &str| refusal.starts_with("NOAUTH") || refusal.starts_with("NOPERM");
    if let Err(refusal) = line.ask(&["PING"])?
        && !wants_login(&refusal)
    {
        return Err(refused("PING", &refusal));
    }
    if let Some(login) = &attempt.login {
        // A server that has no AUTH would quote the password after these words.
        let cut = |refusal: String| {
            refused("AUTH", refusal.split(", with args").next().unwrap_or_default())
        };
        line.ask(login)?.map_err(cut)?;
    }
    for introduction in &attempt.introductions {
        if let Err(refusal) = line.ask(introduction)? {
            tracing::debug!("{}", refused("REPLCONF", &refusal));
        }
    }
    Ok(())
}

fn refused(command: &str, answer: &str) -> io::Error {
    io::Error::other(format!("it answered {command} with {answer:?}"))
}
