//! The Bloom filter commands, with RedisBloom's options and replies.

mod options;

use smallvec::SmallVec;

use super::table::{GROW, GROW_FAST, READ, READ_FAST};
use super::{Args, Command, Context, Error, KeyUse, Result};
use crate::keyspace::{Expiry, Guard, ValueRef};
use crate::protocol::Reply;
use crate::types::bloom::{Bloom, Fingerprint, Full, Spec};
use options::Insert;

pub const COMMANDS: &[&[Command]] = &[&[
    Command::new("bf.reserve", -4, GROW_FAST, reserve).key(KeyUse::INSERTS).doc(
        "key error_rate capacity [EXPANSION expansion] [NONSCALING]",
        "Creates an empty Bloom filter for a false-positive rate and a number of items.",
    ),
    Command::new("bf.add", 3, GROW, add)
        .key(ADDS)
        .prefetch(prefetch_first_item)
        .doc("key item", "Adds an item to a Bloom filter, and says whether it was new."),
    Command::new("bf.madd", -3, GROW, madd)
        .key(ADDS)
        .prefetch(prefetch_first_item)
        .doc("key item [item ...]", "Adds items to a Bloom filter, and says which were new."),
    Command::new("bf.insert", -4, GROW, insert).key(ADDS).doc(
        "key [CAPACITY capacity] [ERROR error] [EXPANSION expansion] [NOCREATE] [NONSCALING] \
         ITEMS item [item ...]",
        "Adds items to a Bloom filter, first creating it with the given options if need be.",
    ),
    Command::new("bf.exists", 3, READ, exists)
        .key(KeyUse::READS)
        .prefetch(prefetch_first_item)
        .doc("key item", "Says whether an item may be in a Bloom filter."),
    Command::new("bf.mexists", -3, READ, mexists)
        .key(KeyUse::READS)
        .prefetch(prefetch_first_item)
        .doc("key item [item ...]", "Says which items may be in a Bloom filter."),
    Command::new("bf.card", 2, READ_FAST, card)
        .key(KeyUse::PEEKS)
        .doc("key", "Counts the items that were new to a Bloom filter."),
    Command::new("bf.info", -2, READ_FAST, info)
        .key(KeyUse::PEEKS)
        .doc("key [CAPACITY | SIZE | FILTERS | ITEMS | EXPANSION]", "Describes a Bloom filter."),
]];

/// The reply tells whether the item was there.
const ADDS: KeyUse = KeyUse::INSERTS.union(KeyUse::ACCESS);

const NOT_FOUND: Error = Error::new("ERR not found");

impl From<Full> for Error {
    fn from(full: Full) -> Error {
        Error::new(match full {
            Full::Fixed => "ERR non scaling filter is full",
            Full::AtLimit => "ERR filter is full: it cannot grow past 4 GiB or 1024 sub-filters",
        })
    }
}

fn prefetch_first_item(value: ValueRef, words: &[&[u8]]) {
    if let ValueRef::Bloom(filter) = value {
        filter.prefetch(Fingerprint::of(words[2]));
    }
}

fn new_filter(spec: Spec) -> Result<Bloom> {
    Bloom::new(spec).ok_or(Error::new("ERR could not create filter: it would be larger than 4 GiB"))
}

fn reserve(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    let spec = options::parse_reserve(args)?;
    if ctx.db.write::<Bloom>(key, "")?.is_some() {
        return Err(Error::new("ERR item exists"));
    }
    ctx.db.slot(key).set(new_filter(spec)?, Expiry::Keep, "bf.reserve");
    ctx.reply.ok();
    Ok(())
}

/// Says whether the item was new. Only then does the key count as changed.
#[inline(always)]
fn add_item(filter: &mut Guard<Bloom>, item: Fingerprint) -> std::result::Result<bool, Full> {
    if filter.contains(item) {
        return Ok(false);
    }
    filter.check_room()?;
    filter.insert(item).map(|()| true)
}

/// Items are taken in batches whose cache misses overlap.
const BATCH: usize = 16;

fn prefetch_batch(filter: &Bloom, items: &[&[u8]]) -> SmallVec<Fingerprint, BATCH> {
    items.iter().map(|item| Fingerprint::of(item)).inspect(|item| filter.prefetch(*item)).collect()
}

fn add_items(reply: &mut Reply, filter: &mut Guard<Bloom>, items: &[&[u8]]) {
    reply.array(items.len());
    for batch in items.chunks(BATCH) {
        for item in prefetch_batch(filter, batch) {
            match add_item(filter, item) {
                Ok(added) => reply.boolean(added),
                Err(full) => reply.error(Error::from(full).as_bytes()),
            }
        }
    }
}

fn add(ctx: &mut Context, mut args: Args) -> Result {
    let mut filter = ctx.db.write_or_create::<Bloom>(args.word()?, "bf.add")?;
    ctx.reply.boolean(add_item(&mut filter, Fingerprint::of(args.word()?))?);
    Ok(())
}

fn madd(ctx: &mut Context, mut args: Args) -> Result {
    let mut filter = ctx.db.write_or_create::<Bloom>(args.word()?, "bf.add")?;
    add_items(ctx.reply, &mut filter, args.rest());
    Ok(())
}

fn insert(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    let options = Insert::parse(&mut args)?;
    if let Some(mut filter) = ctx.db.write::<Bloom>(key, "bf.add")? {
        if options.no_create && options.is_sized {
            return Err(Error::new("ERR NOCREATE cannot be used together with CAPACITY or ERROR"));
        }
        add_items(ctx.reply, &mut filter, args.rest());
        return Ok(());
    }
    if options.no_create {
        return Err(NOT_FOUND);
    }
    let new = new_filter(options.spec)?;
    add_items(ctx.reply, &mut ctx.db.slot(key).write_or("bf.add", || new)?, args.rest());
    Ok(())
}

/// To RedisBloom's lookups, a key of another type is a filter that holds nothing.
fn exists(ctx: &mut Context, mut args: Args) -> Result {
    let filter = ctx.db.read::<Bloom>(args.word()?).unwrap_or(None);
    let item = Fingerprint::of(args.word()?);
    ctx.reply.boolean(filter.is_some_and(|filter| filter.contains(item)));
    Ok(())
}

fn mexists(ctx: &mut Context, mut args: Args) -> Result {
    let filter = ctx.db.read::<Bloom>(args.word()?).unwrap_or(None);
    ctx.reply.array(args.len());
    match filter {
        Some(filter) => (args.rest().chunks(BATCH))
            .flat_map(|batch| prefetch_batch(filter, batch))
            .for_each(|item| ctx.reply.boolean(filter.contains(item))),
        None => args.rest().iter().for_each(|_| ctx.reply.boolean(false)),
    }
    Ok(())
}

fn card(ctx: &mut Context, mut args: Args) -> Result {
    let items = ctx.db.read::<Bloom>(args.word()?)?.map_or(0, Bloom::items);
    ctx.reply.int(items as i64);
    Ok(())
}

fn info(ctx: &mut Context, mut args: Args) -> Result {
    if args.len() > 2 {
        return Err(Error::arity("bf.info"));
    }
    let filter = ctx.db.read::<Bloom>(args.word()?)?.ok_or(NOT_FOUND)?;
    let expansion = u64::from(filter.spec().expansion);
    let fields = [
        ("CAPACITY", "Capacity", Some(filter.capacity())),
        ("SIZE", "Size", Some(filter.full_bytes())),
        ("FILTERS", "Number of filters", Some(filter.stages().len() as u64)),
        ("ITEMS", "Number of items inserted", Some(filter.items())),
        ("EXPANSION", "Expansion rate", (expansion > 0).then_some(expansion)),
    ];
    let chosen = if args.is_empty() {
        &fields[..]
    } else {
        let field = fields.iter().find(|field| args.take(field.0));
        std::slice::from_ref(field.ok_or(Error::new("Invalid information value"))?)
    };
    // In RESP2, a single value comes without its name.
    let named = chosen.len() > 1 || ctx.reply.is_resp3();
    if named {
        ctx.reply.map(chosen.len())
    } else {
        ctx.reply.array(1)
    }
    for (_, name, value) in chosen {
        if named {
            ctx.reply.status(name);
        }
        match value {
            Some(value) => ctx.reply.int(*value as i64),
            None => ctx.reply.null(),
        }
    }
    Ok(())
}
