//! COMMAND and HELP: the command table as clients see it.

use super::syntax;
use crate::base::glob;
use crate::commands::{Args, Error, Flags, KeyUse, Keys, Result};
use crate::engine::registry::{Registry, Row};
use crate::engine::{ANYTIME, ClientId, Command, Engine, command};
use crate::protocol::Reply;

pub const COMMANDS: &[Command] = &[
    command("command", -1, ANYTIME, info).doc("", "Describes every command."),
    command("command|count", 2, ANYTIME, count).doc("", "Counts the commands."),
    command("command|info", -2, ANYTIME, info).doc(
        "[command-name [command-name ...]]",
        "Gives commands' arity, flags and key positions.",
    ),
    command("command|docs", -2, ANYTIME, docs)
        .doc("[command-name [command-name ...]]", "Gives commands' summaries and arguments."),
    command("command|list", -2, ANYTIME, list).doc(
        "[FILTERBY <MODULE module-name | ACLCAT category | PATTERN pattern>]",
        "Names the commands.",
    ),
    command("command|getkeys", -3, ANYTIME, |engine, id, args| keys(engine, id, args, false))
        .doc("command [arg [arg ...]]", "Picks out the keys of a command."),
    command("command|getkeysandflags", -3, ANYTIME, |engine, id, args| {
        keys(engine, id, args, true)
    })
    .doc("command [arg [arg ...]]", "Picks out the keys of a command, with what it does to each."),
];

pub fn statuses(reply: &mut Reply, words: &[impl AsRef<[u8]>]) {
    reply.set(words.len());
    words.iter().for_each(|word| reply.status(word));
}

pub fn help(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    let registry = engine.registry;
    let container = registry.command(args.all()[0]).expect("it led here");
    let mut rows: Vec<&Row> = registry.subcommands(container).collect();
    rows.sort_by_key(|row| (row.own_name() == "help", row.own_name()));
    let reply = engine.reply(id);
    reply.array(1 + rows.len() * 2);
    let name = container.spec.name.to_uppercase();
    reply.status(format!("{name} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"));
    for row in rows {
        reply.status(format!("{} {}", row.own_name().to_uppercase(), row.spec.syntax).trim_end());
        reply.status(format!("    {}", row.spec.summary));
    }
    Ok(())
}

fn count(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    engine.clients[id].reply.count(engine.registry.commands().count());
    Ok(())
}

/// The rows that the arguments name, or all if there are none.
fn chosen<'a>(registry: &'a Registry, args: Args) -> Vec<Option<&'a Row>> {
    match args.rest() {
        [] => registry.commands().map(Some).collect(),
        names => names.iter().map(|name| registry.named(name)).collect(),
    }
}

fn info(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    let (rows, reply) = (chosen(engine.registry, args), &mut engine.clients[id].reply);
    reply.array(rows.len());
    for row in rows {
        match row {
            Some(row) => write_info(reply, engine.registry, row),
            None => reply.null(),
        }
    }
    Ok(())
}

fn write_info(reply: &mut Reply, registry: &Registry, row: &Row) {
    let specs: Vec<(Keys, KeyUse)> = row.spec.keys.iter().flatten().copied().collect();
    // Old clients know keys only as one range: the first, the last and the step.
    let (mut range, mut movable) = ([0i64; 3], false);
    for (keys, _) in &specs {
        match (*keys, range) {
            (Keys::Range { first, last, step }, [0, ..]) => {
                range = [first as i64, last as i64, step as i64]
            }
            (Keys::Range { first, last, step: 1 }, [_, end, 1]) if first as i64 == end + 1 => {
                range[1] = last as i64
            }
            _ => movable = true,
        }
    }
    let listed = row.spec.flags & Flags::from_bits_truncate(0xffff);
    let mut flags: Vec<String> = listed.iter_names().map(|(name, _)| name.to_lowercase()).collect();
    flags.extend(movable.then(|| "movablekeys".into()));
    reply.array(10);
    reply.bulk(row.spec.name);
    reply.int(row.spec.arity.into());
    statuses(reply, &flags);
    range.iter().for_each(|&number| reply.int(number));
    statuses(reply, &row.categories.iter().map(|name| format!("@{name}")).collect::<Vec<_>>());
    reply.set(0);
    reply.set(specs.len());
    specs.iter().for_each(|&(keys, usage)| write_key_spec(reply, keys, usage));
    if row.subcommands.is_empty() {
        reply.set(0)
    } else {
        reply.array(row.subcommands.len())
    }
    registry.subcommands(row).for_each(|row| write_info(reply, registry, row));
}

fn write_key_use(reply: &mut Reply, usage: KeyUse) {
    let spelled =
        |(name, _): (&str, _)| if name.len() == 2 { name.into() } else { name.to_lowercase() };
    statuses(reply, &usage.iter_names().map(spelled).collect::<Vec<String>>());
}

fn write_key_spec(reply: &mut Reply, keys: Keys, usage: KeyUse) {
    let range =
        |last, step, limit| ("range", vec![("lastkey", last), ("keystep", step), ("limit", limit)]);
    let index = |at: usize| ("index", vec![("index", at as i64)]);
    let keyword = |from: usize| ("keyword", vec![("startfrom", from as i64)]);
    let (word, begin, find) = match keys {
        Keys::Range { first, last, step } => {
            let last = if last < 0 { last } else { last - first as isize };
            (None, index(first), range(last as i64, step as i64, 0))
        }
        Keys::Counted(at) => {
            (None, index(at), ("keynum", vec![("keynumidx", 0), ("firstkey", 1), ("keystep", 1)]))
        }
        Keys::HalfAfter(word, from) => (Some(word), keyword(from), range(-1, 1, 2)),
        Keys::After(word, from) => (Some(word), keyword(from), range(0, 1, 0)),
        Keys::Unknown => (None, ("unknown", vec![]), ("unknown", vec![])),
    };
    reply.map(3);
    reply.bulk("flags");
    write_key_use(reply, usage);
    for (stage, (kind, numbers), word) in [("begin_search", begin, word), ("find_keys", find, None)]
    {
        reply.bulk(stage);
        reply.map(2);
        ["type", kind, "spec"].iter().for_each(|text| reply.bulk(text));
        reply.map(numbers.len() + usize::from(word.is_some()));
        word.iter().flat_map(|word| ["keyword", word]).for_each(|text| reply.bulk(text));
        for (name, number) in numbers {
            reply.bulk(name);
            reply.int(number);
        }
    }
}

fn docs(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    let rows: Vec<&Row> = chosen(engine.registry, args).into_iter().flatten().collect();
    write_docs(&mut engine.clients[id].reply, engine.registry, &rows);
    Ok(())
}

fn write_docs(reply: &mut Reply, registry: &Registry, rows: &[&Row]) {
    reply.map(rows.len());
    for row in rows {
        let (arguments, subcommands) =
            (syntax::parse(row.spec.syntax), registry.subcommands(row).collect::<Vec<_>>());
        reply.bulk(row.spec.name);
        reply.map(2 + usize::from(!arguments.is_empty()) + usize::from(!subcommands.is_empty()));
        ["summary", row.spec.summary, "group", row.group].iter().for_each(|text| reply.bulk(text));
        if !arguments.is_empty() {
            reply.bulk("arguments");
            syntax::write(reply, &arguments);
        }
        if !subcommands.is_empty() {
            reply.bulk("subcommands");
            write_docs(reply, registry, &subcommands);
        }
    }
}

fn list(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    type Filter = fn(&Row, &[u8]) -> bool;
    const FILTERS: [(&str, Filter); 3] = [
        ("MODULE", |_, _| false),
        ("ACLCAT", |row, category| row.categories.iter().any(|name| name.as_bytes() == category)),
        ("PATTERN", |row, pattern| glob::matches(pattern, row.spec.name.as_bytes())),
    ];
    let registry = engine.registry;
    let with_subcommands = |row| std::iter::once(row).chain(registry.subcommands(row));
    let mut rows: Vec<&Row> = registry.commands().flat_map(with_subcommands).collect();
    if args.take("FILTERBY") {
        let (filter, word) = (args.one_of(&FILTERS)?, args.word()?.to_ascii_lowercase());
        rows.retain(|row| filter(row, &word));
    }
    args.finish()?;
    engine.clients[id].reply.bulks(rows.iter().map(|row| row.spec.name));
    Ok(())
}

fn keys(engine: &mut Engine, id: ClientId, args: Args, with_use: bool) -> Result {
    let words = args.rest();
    let row = engine.registry.find(words).ok_or(Error::new("ERR Invalid command specified"))?;
    if row.spec.keys.iter().flatten().all(|(_, usage)| usage.contains(KeyUse::NOT_KEY)) {
        return Err(Error::new("ERR The command has no key arguments"));
    }
    if !row.takes(words.len()) {
        return Err(Error::new("ERR Invalid number of arguments specified for command"));
    }
    let mut keys = Vec::new();
    row.spec.for_each_key(words, |key, usage| keys.push((key, usage)));
    if keys.is_empty() && row.group != "scripting" {
        return Err(Error::new("ERR Invalid arguments specified for command"));
    }
    let reply = engine.reply(id);
    reply.array(keys.len());
    for (key, usage) in keys {
        if with_use {
            reply.array(2);
            reply.bulk(key);
            write_key_use(reply, usage);
        } else {
            reply.bulk(key);
        }
    }
    Ok(())
}
