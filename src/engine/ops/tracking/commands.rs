//! CLIENT TRACKING and the subcommands around it.

use std::collections::BTreeSet;
use std::ops::Bound::{Included, Unbounded};

use super::{Mode, Tracking};
use crate::commands::{Args, Error, Result};
use crate::engine::connection::{ON_OFF, OWN};
use crate::engine::{ClientId, Command, Engine, State, command};
use crate::keyspace::Key;

pub const COMMANDS: &[Command] = &[
    command("client|tracking", -3, OWN, tracking).doc(
        "<ON | OFF> [REDIRECT client-id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
        "Asks to be told when keys that this connection caches change.",
    ),
    command("client|caching", 3, OWN, caching)
        .doc("<YES | NO>", "Says whether the next command's keys are cached, under OPTIN or OPTOUT."),
    command("client|getredir", 2, OWN, redirection)
        .doc("", "Gives the connection that receives this one's invalidations."),
    command("client|trackinginfo", 2, OWN, info).doc("", "Describes this connection's tracking."),
];

#[derive(Default)]
struct Options<'a> {
    redirect: Option<u64>,
    prefixes: Vec<&'a [u8]>,
    broadcast: bool,
    opt_in: bool,
    opt_out: bool,
    no_loop: bool,
}

impl<'a> Options<'a> {
    fn parse(engine: &Engine, mut args: Args<'a>) -> Result<Options<'a>> {
        const TWO_TARGETS: Error =
            Error::new("ERR A client can only redirect to a single other client");
        const NO_TARGET: Error =
            Error::new("ERR The client ID you want redirect to does not exist");
        let mut options = Options::default();
        while let Some(option) = args.keyword() {
            match option.as_bytes() {
                b"REDIRECT" if options.redirect.is_some() && !args.is_empty() => {
                    return Err(TWO_TARGETS);
                }
                b"REDIRECT" => {
                    let number = args.int()? as u64;
                    engine.open_client(number).ok_or(NO_TARGET)?;
                    options.redirect = Some(number);
                }
                b"PREFIX" => options.prefixes.push(args.word()?),
                b"BCAST" => options.broadcast = true,
                b"OPTIN" => options.opt_in = true,
                b"OPTOUT" => options.opt_out = true,
                b"NOLOOP" => options.no_loop = true,
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(options)
    }

    /// The mode that they ask for, if a client in mode `before` may have it.
    fn mode(&self, before: Option<Mode>) -> Result<Mode> {
        let switch = |what: &str| {
            Err(format!(
                "ERR You can't switch {what} before disabling tracking for this client, and then \
                 re-enabling it with a different mode."
            )
            .into())
        };
        if !self.broadcast && !self.prefixes.is_empty() {
            return Err(Error::new("ERR PREFIX option requires BCAST mode to be enabled"));
        }
        if before.is_some_and(|mode| (mode == Mode::Broadcast) != self.broadcast) {
            return switch("BCAST mode on/off");
        }
        match (self.broadcast, self.opt_in, self.opt_out, before) {
            (true, false, false, _) => Ok(Mode::Broadcast),
            (true, ..) => Err(Error::new("ERR OPTIN and OPTOUT are not compatible with BCAST")),
            (_, true, true, _) => {
                Err(Error::new("ERR You can't specify both OPTIN mode and OPTOUT mode"))
            }
            (_, true, _, Some(Mode::OptOut)) | (_, _, true, Some(Mode::OptIn)) => {
                switch("OPTIN/OPTOUT mode")
            }
            (_, true, ..) => Ok(Mode::OptIn),
            (_, _, true, _) => Ok(Mode::OptOut),
            _ => Ok(Mode::Reads),
        }
    }
}

/// The member of `set` that starts with `prefix`, or that `prefix` starts with.
fn overlapping<'a>(set: &'a BTreeSet<Key>, prefix: &[u8]) -> Option<&'a Key> {
    let below = set.range::<[u8], _>((Unbounded, Included(prefix))).next_back();
    let above = set.range::<[u8], _>((Included(prefix), Unbounded)).next();
    below.filter(|key| prefix.starts_with(key)).or(above.filter(|key| key.starts_with(prefix)))
}

fn distinct_prefixes(existing: Option<&BTreeSet<Key>>, asked: &[&[u8]]) -> Result<BTreeSet<Key>> {
    let overlap = |one: &[u8], which: &[u8], other: &[u8]| {
        let rule = b"'. Prefixes for a single client must not overlap.";
        Err([b"ERR Prefix '", one, b"' overlaps with ", which, b" prefix '", other, rule]
            .concat()
            .into())
    };
    let mut prefixes = BTreeSet::new();
    for &prefix in asked {
        if let Some(other) = existing.and_then(|existing| overlapping(existing, prefix)) {
            return overlap(prefix, b"an existing", other);
        }
        if let Some(earlier) = overlapping(&prefixes, prefix) {
            return overlap(earlier, b"another provided", prefix);
        }
        prefixes.insert(prefix.into());
    }
    Ok(prefixes)
}

fn tracking(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let mut switch = args;
    args.word()?;
    let options = Options::parse(engine, args)?;
    if !switch.one_of(&ON_OFF)? {
        engine.stop_tracking(id);
        return engine.ok(id);
    }
    let slot = &mut engine.clients[id].ops.tracking;
    let mode = options.mode(slot.as_ref().map(|tracking| tracking.mode))?;
    let mut added = distinct_prefixes(slot.as_ref().map(|t| &t.prefixes), &options.prefixes)?;
    if mode == Mode::Broadcast && added.is_empty() {
        added.insert(Key::new());
    }
    let tracker = &mut engine.ops.tracker;
    added.iter().for_each(|prefix| tracker.prefixes.follow(prefix, id));
    tracker.clients.insert(id);
    let mut prefixes = slot.take().map(|tracking| tracking.prefixes).unwrap_or_default();
    prefixes.extend(added);
    let Options { redirect, no_loop, .. } = options;
    *slot = Some(Box::new(Tracking { mode, no_loop, redirect, prefixes, ..Tracking::default() }));
    engine.update_recording();
    engine.configure_ops();
    engine.ok(id)
}

fn caching(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let client = &mut engine.clients[id];
    let tracking = client.ops.tracking.as_mut().ok_or(Error::new(
        "ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or \
         OPTOUT mode enabled",
    ))?;
    let (mode, answer, name) = args.one_of(&[
        ("YES", (Mode::OptIn, "YES", "OPTIN")),
        ("NO", (Mode::OptOut, "NO", "OPTOUT")),
    ])?;
    if tracking.mode != mode {
        return Err(format!(
            "ERR CLIENT CACHING {answer} is only valid when tracking is enabled in {name} mode."
        )
        .into());
    }
    tracking.is_exception = true;
    client.state.insert(State::WATCHED);
    engine.ok(id)
}

fn redirection(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let number = engine.clients[id].redirection();
    engine.reply(id).int(number);
    Ok(())
}

fn flags(tracking: &Tracking) -> Vec<&'static str> {
    let is = |mode| tracking.mode == mode;
    let flags = [
        ("on", true),
        ("bcast", is(Mode::Broadcast)),
        ("optin", is(Mode::OptIn)),
        ("caching-yes", is(Mode::OptIn) && tracking.is_exception),
        ("optout", is(Mode::OptOut)),
        ("caching-no", is(Mode::OptOut) && tracking.is_exception),
        ("noloop", tracking.no_loop),
        ("broken_redirect", tracking.redirect_is_broken),
    ];
    flags.into_iter().filter_map(|(flag, applies)| applies.then_some(flag)).collect()
}

fn info(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let client = &mut engine.clients[id];
    let (redirection, tracking) = (client.redirection(), client.ops.tracking.as_deref());
    let (flags, reply) = (tracking.map_or(vec!["off"], flags), &mut client.reply);
    reply.map(3);
    reply.bulk("flags");
    reply.set(flags.len());
    flags.iter().for_each(|flag| reply.bulk(flag));
    reply.bulk("redirect");
    reply.int(redirection);
    reply.bulk("prefixes");
    reply.bulks(tracking.map_or(&BTreeSet::new(), |tracking| &tracking.prefixes));
    Ok(())
}
