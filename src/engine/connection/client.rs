//! The CLIENT command.

use super::{ON_OFF, OWN};
use crate::commands::{Args, Error, Keyword, Result};
use crate::engine::{ADMIN, ClientId, Command, Engine, State, command};

pub const COMMANDS: &[Command] = &[
    command("client|id", 2, OWN, number).doc("", "Gives this connection's number."),
    command("client|getname", 2, OWN, get_name).doc("", "Gives this connection's name."),
    command("client|setname", 3, OWN, set_name).doc("connection-name", "Names this connection."),
    command("client|setinfo", 4, OWN, set_info).doc(
        "<LIB-NAME libname | LIB-VER libver>",
        "Says which library this connection belongs to.",
    ),
    command("client|no-touch", 3, OWN, no_touch)
        .doc("<ON | OFF>", "Keeps this connection's commands from counting as uses of their keys."),
    command("client|no-evict", 3, ADMIN, no_evict)
        .doc("<ON | OFF>", "Exempts this connection from maxmemory-clients."),
    command("client|unblock", -3, ADMIN, unblock)
        .doc("client-id [TIMEOUT | ERROR]", "Ends another connection's blocking command."),
];

/// Names are shown in lists that spaces and line ends divide.
fn checked<'a>(text: &'a [u8], what: &[u8]) -> Result<&'a [u8]> {
    match text.iter().all(u8::is_ascii_graphic) {
        true => Ok(text),
        false => Err(Error::quoting(
            "ERR ",
            what,
            " cannot contain spaces, newlines or special characters.",
        )),
    }
}

pub fn checked_name(name: &[u8]) -> Result<&[u8]> {
    checked(name, b"Client names")
}

fn number(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let client = &mut engine.clients[id];
    client.reply.int(client.number as i64);
    Ok(())
}

fn get_name(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let client = &mut engine.clients[id];
    client.reply.bulk_or_null(Some(&client.name).filter(|name| !name.is_empty()));
    Ok(())
}

fn set_name(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    engine.clients[id].name = checked_name(args.word()?)?.into();
    engine.ok(id)
}

fn set_info(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let (client, attribute) = (&mut engine.clients[id], args.word()?);
    let field = match Keyword::new(attribute).as_bytes() {
        b"LIB-NAME" => &mut client.library_name,
        b"LIB-VER" => &mut client.library_version,
        _ => return Err(Error::quoting("ERR Unrecognized option '", attribute, "'")),
    };
    *field = checked(args.word()?, attribute)?.into();
    engine.ok(id)
}

fn no_touch(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    engine.clients[id].state.set(State::NO_TOUCH, args.one_of(&ON_OFF)?);
    engine.ok(id)
}

fn no_evict(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    engine.clients[id].ops.no_evict = args.one_of(&ON_OFF)?;
    engine.ok(id)
}

fn unblock(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    const UNBLOCKED: Error = Error::new("UNBLOCKED client unblocked via CLIENT UNBLOCK");
    let error = match args.rest()[1..] {
        [] => None,
        [reason] if reason.eq_ignore_ascii_case(b"TIMEOUT") => None,
        [reason] if reason.eq_ignore_ascii_case(b"ERROR") => Some(UNBLOCKED),
        [_] => return Err(Error::new("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")),
        _ => return Err(Error::subcommand_syntax(args.all())),
    };
    let target = engine.numbered.get(&({ args }.int()? as u64)).copied();
    let was_waiting = target.is_some_and(|target| engine.interrupt_wait(target, error.as_ref()));
    engine.reply(id).flag(was_waiting);
    Ok(())
}
