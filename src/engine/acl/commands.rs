//! AUTH and the ACL command.

use super::gate::may_not_run;
use super::selector::{Reason, Selector};
use super::sources;
use super::user::{BadRule, DEFAULT, User};
use crate::commands::{Args, Error, Flags, QUOTED_BYTES, Result};
use crate::engine::registry::CATEGORIES;
use crate::engine::{ADMIN, ANYTIME, ClientId, Command, Engine, command};
use crate::protocol::Reply;

const OPEN: Flags = ANYTIME.union(Flags::NOSCRIPT);

pub const CONNECTION_COMMANDS: &[Command] = &[command("auth", -2, OPEN, auth)
    .also(Flags::FAST.union(Flags::NO_AUTH).union(Flags::ALLOW_BUSY))
    .doc("[username] password", "Logs in as a user, or as the default user.")];

pub const COMMANDS: &[&[Command]] = &[&[
    command("acl|cat", -2, OPEN, categories)
        .doc("[category]", "Lists the categories, or the commands in one."),
    command("acl|deluser", -3, ADMIN, delete_users)
        .doc("username [username ...]", "Deletes users, and closes their connections."),
    command("acl|dryrun", -4, ADMIN, dry_run)
        .doc("username command [arg [arg ...]]", "Says whether a user may run a command."),
    command("acl|genpass", -2, OPEN, generate_password)
        .doc("[bits]", "Gives a random password, in hexadecimal."),
    command("acl|getuser", 3, ADMIN, get_user).doc("username", "Describes a user."),
    command("acl|list", 2, ADMIN, list).doc("", "Gives each user's rules, as in the ACL file."),
    command("acl|load", 2, ADMIN, load).doc("", "Replaces the users with those in the ACL file."),
    command("acl|log", -2, ADMIN, log)
        .doc("[count | RESET]", "Gives the latest refusals, or forgets them."),
    command("acl|save", 2, ADMIN, save).doc("", "Writes the users to the ACL file."),
    command("acl|setuser", -3, ADMIN, set_user).doc(
        "username [rule [rule ...]]",
        "Creates or changes a user: by all the rules, or by none.",
    ),
    command("acl|users", 2, ADMIN, names).doc("", "Lists the users' names."),
    command("acl|whoami", 2, OPEN, who_am_i).doc("", "Gives the name of this connection's user."),
]];

fn auth(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    match *args.rest() {
        [_] if engine.acl.default_user().no_password => Err(Error::new(
            "ERR AUTH <password> called without any password configured for the default user. \
             Are you sure your configuration is correct?",
        )),
        [password] => engine.authenticate(id, args.all()[0], DEFAULT, password),
        [name, password] => engine.authenticate(id, args.all()[0], name, password),
        _ => Err(Error::SYNTAX),
    }?;
    engine.ok(id)
}

fn at_most_one(args: Args) -> Result {
    if args.len() > 1 { Err(Error::subcommand_syntax(args.all())) } else { Ok(()) }
}

fn categories(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    at_most_one(args)?;
    let Some(wanted) = args.peek() else {
        engine.reply(id).bulks(CATEGORIES);
        return Ok(());
    };
    let category = CATEGORIES.iter().find(|name| wanted.eq_ignore_ascii_case(name.as_bytes()));
    let quoted = &wanted[..wanted.len().min(QUOTED_BYTES)];
    let category = category.ok_or_else(|| Error::quoting("ERR Unknown category '", quoted, "'"))?;
    let rows = engine.registry.rows.iter().filter(|row| row.categories.contains(category));
    engine.reply(id).bulks(rows.map(|row| row.spec.name).collect::<Vec<_>>());
    Ok(())
}

fn set_user(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let (name, grammar) = (args.word()?, engine.grammar());
    User::check_name(name).map_err(|why| format!("ERR {why}"))?;
    let user =
        engine.acl.users.get(name).map_or_else(|| User::new(grammar, name), |old| User::clone(old));
    let user = user.with(grammar, args.rest()).map_err(|bad| match bad {
        BadRule::Unclosed(word) => {
            Error::quoting("ERR Unmatched parenthesis in acl selector starting at '", &word, "'.")
        }
        BadRule::Refused(rule, why) => {
            Error::quoting("ERR Error in ACL SETUSER modifier '", &rule, &format!("': {why}"))
        }
    })?;
    if name == DEFAULT && user.no_password {
        // Otherwise CONFIG REWRITE would bring the password back.
        engine.config.requirepass.clear();
    }
    if engine.acl.users.insert(name.into(), user.into()).is_some() {
        engine.review_logins();
    }
    engine.ok(id)
}

fn delete_users(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    if args.rest().contains(&DEFAULT) {
        return Err(Error::new("ERR The 'default' user cannot be removed"));
    }
    let deleted = args.rest().iter().filter_map(|&name| engine.acl.users.remove(name)).count();
    engine.review_logins();
    engine.reply(id).count(deleted);
    Ok(())
}

fn get_user(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    fn write_rules(reply: &mut Reply, selector: &Selector) {
        for (name, rules) in [
            ("commands", selector.command_rules()),
            ("keys", &selector.key_rules()),
            ("channels", &selector.channel_rules()),
        ] {
            reply.bulk(name);
            reply.bulk(rules.join(&b' '));
        }
    }
    let reply = &mut engine.clients[id].reply;
    let Some(user) = engine.acl.users.get(args.word()?) else {
        reply.null();
        return Ok(());
    };
    reply.map(6);
    reply.bulk("flags");
    let flags = user.flags();
    reply.set(flags.len());
    flags.iter().for_each(|flag| reply.bulk(flag));
    reply.bulk("passwords");
    reply.bulks(user.password_hashes());
    write_rules(reply, &user.selectors[0]);
    reply.bulk("selectors");
    reply.array(user.selectors.len() - 1);
    for selector in &user.selectors[1..] {
        reply.map(3);
        write_rules(reply, selector);
    }
    Ok(())
}

fn list(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    engine.clients[id].reply.bulks(engine.acl.users.values().map(|user| user.line()));
    Ok(())
}

fn names(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    engine.clients[id].reply.bulks(engine.acl.users.keys());
    Ok(())
}

fn who_am_i(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let name = engine.user_name(id).to_vec();
    engine.reply(id).bulk(name);
    Ok(())
}

fn dry_run(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let (name, words) = (args.word()?, args.rest());
    let user = engine
        .acl
        .users
        .get(name)
        .ok_or_else(|| Error::quoting("ERR User '", name, "' not found"))?;
    let row = engine
        .registry
        .find(words)
        .ok_or_else(|| Error::quoting("ERR Command '", words[0], "' not found"))?;
    let verdict = match user.check(engine.registry.check(Some(row), words)?, words) {
        Ok(()) => return engine.ok(id),
        Err((Reason::Command, ..)) => may_not_run(name, row),
        Err((reason, _, object)) => {
            let what: &[u8] = if reason == Reason::Key { b"' key" } else { b"' channel" };
            [b"User ", name, b" has no permissions to access the '", object, what].concat()
        }
    };
    engine.reply(id).bulk(verdict);
    Ok(())
}

fn generate_password(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    at_most_one(args)?;
    let bits @ 1..=4096 = (if args.is_empty() { 256 } else { args.int()? }) else {
        return Err(Error::new(
            "ERR ACL GENPASS argument must be the number of bits for the output password, a \
             positive number up to 4096",
        ));
    };
    let digits = (bits as usize).div_ceil(4);
    let mut bytes = vec![0; digits.div_ceil(2)];
    getrandom::fill(&mut bytes).map_err(|error| format!("ERR cannot get random bytes: {error}"))?;
    engine.reply(id).bulk(&hex::encode(bytes)[..digits]);
    Ok(())
}

fn log(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    at_most_one(args)?;
    if args.take("RESET") {
        engine.acl.log.clear();
        return engine.ok(id);
    }
    let (most, now_ms) = (if args.is_empty() { 10 } else { args.int()?.max(0) }, engine.now_ms());
    engine.acl.log.write(&mut engine.clients[id].reply, most as usize, now_ms);
    Ok(())
}

fn require_file(engine: &Engine) -> Result {
    if sources::has_file(&engine.config) {
        return Ok(());
    }
    Err(Error::new(
        "ERR This Redis instance is not configured to use an ACL file. You may want to specify \
         users via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a \
         Redis configuration file set) in order to store users in the Redis configuration.",
    ))
}

fn load(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    require_file(engine)?;
    engine.acl.users =
        sources::load(engine.grammar(), &engine.config).map_err(|why| format!("ERR {why}"))?;
    engine.review_logins();
    engine.ok(id)
}

fn save(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    require_file(engine)?;
    if let Err(error) = sources::save(&engine.acl.users, &engine.config.aclfile) {
        tracing::warn!("cannot save {:?}: {error}", engine.config.aclfile);
        return Err(Error::new(
            "ERR There was an error trying to save the ACLs. Please check the server logs for more \
             information",
        ));
    }
    engine.ok(id)
}
