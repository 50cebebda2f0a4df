//! The HyperLogLog commands.

mod access;
mod debug;

use smallvec::SmallVec;

use super::table::{GROW, GROW_FAST, READ};
use super::{Args, Command, Context, Flags, KeyUse, Keys, Result};
use crate::keyspace::{Keyspace, ValueRef};
use crate::types::hll::{self, Buffer, Sketch, Union};
use access::{Editor, sketch_bytes};
use debug::simd;

pub const COMMANDS: &[&[Command]] = &[SKETCHES, debug::COMMANDS];

/// What a command does to a sketch that it reads, but may also rewrite to the same meaning.
const REWRITES: KeyUse = KeyUse::RW.union(KeyUse::ACCESS);

const SKETCHES: &[Command] = &[
    Command::new("pfadd", -2, GROW_FAST, pfadd)
        .key(KeyUse::INSERTS)
        .prefetch(prefetch_register)
        .doc("key [element [element ...]]", "Counts elements into a HyperLogLog sketch."),
    Command::new("pfcount", -2, READ, pfcount)
        .also(Flags::MAY_REPLICATE)
        .keys(Keys::from(1), REWRITES)
        .doc("key [key ...]", "Estimates how many distinct elements the sketches have seen."),
    Command::new("pfmerge", -2, GROW, pfmerge)
        .key(REWRITES.union(KeyUse::INSERT))
        .keys(Keys::from(2), KeyUse::READS)
        .doc("destkey [sourcekey [sourcekey ...]]", "Adds the elements of sketches to another."),
    Command::new("pfintercount", 3, READ, pfintercount)
        .keys(Keys::Range { first: 1, last: 2, step: 1 }, KeyUse::READS)
        .doc("key1 key2", "Estimates how many elements two sketches share, with a standard error."),
];

fn prefetch_register(value: ValueRef, words: &[&[u8]]) {
    if let ValueRef::Str(string) = value
        && let (Some(bytes), Some(element)) = (string.as_flat(), words.get(2))
    {
        hll::prefetch(bytes, element);
    }
}

fn pfadd(ctx: &mut Context, mut args: Args) -> Result {
    let mut string = ctx.db.write_string(args.word()?, "pfadd")?;
    let mut sketch = Editor::open(&mut string)?;
    let created = sketch.create_if_missing();
    let elements = args.rest().iter().copied();
    let changed = hll::add(simd(), &mut sketch, elements, ctx.config.hll_sparse_max_bytes)?;
    ctx.reply.flag(created || changed);
    Ok(())
}

fn pfcount(ctx: &mut Context, args: Args) -> Result {
    let count = match args.rest() {
        [key] => count_one(ctx.db, key)?,
        keys => count_union(ctx.db, keys)?,
    };
    ctx.reply.int(count);
    Ok(())
}

/// A fresh count is written back into the sketch. That is a change to its bytes, for WATCH and
/// the log, but it has no keyspace event.
fn count_one(db: &mut Keyspace, key: &[u8]) -> Result<i64> {
    let Some(string) = db.string(key)? else { return Ok(0) };
    let bytes = sketch_bytes(string)?;
    let sketch = Sketch::parse(&bytes)?;
    if let Some(count) = sketch.cached_count() {
        return Ok(count);
    }
    let count = sketch.count(simd())?;
    hll::store_count(Editor::open(&mut db.write_string(key, "")?)?.bytes_mut(), count);
    Ok(count)
}

// Apart, so that a cached count does not pay for a stack frame that holds registers.
#[inline(never)]
fn count_union(db: &Keyspace, keys: &[&[u8]]) -> Result<i64> {
    let mut union = Union::default();
    merge_keys(db, keys, &mut union)?;
    Ok(union.registers(simd()).count(simd())?)
}

/// Merges the sketches under those of `keys` that exist.
fn merge_keys(db: &Keyspace, keys: &[&[u8]], union: &mut Union) -> Result {
    keys.iter().for_each(|key| db.prefetch(key));
    for keys in keys.chunks(hll::MERGED_TOGETHER) {
        let mut strings = SmallVec::<_, { hll::MERGED_TOGETHER }>::new();
        let found = keys.iter().try_for_each(|key| -> Result {
            strings.extend(db.string(key)?.map(sketch_bytes).transpose()?);
            Ok(())
        });
        // A damaged sketch is reported ahead of a later key that holds none.
        union.merge(simd(), &strings)?;
        found?;
    }
    Ok(())
}

fn pfmerge(ctx: &mut Context, mut args: Args) -> Result {
    let mut union = Union::default();
    // The destination is one of the sources.
    merge_keys(ctx.db, args.rest(), &mut union)?;
    let mut string = ctx.db.write_string(args.word()?, "pfadd")?;
    let mut sketch = Editor::open(&mut string)?;
    union.store(simd(), &mut sketch, ctx.config.hll_sparse_max_bytes);
    ctx.reply.ok();
    Ok(())
}

fn pfintercount(ctx: &mut Context, mut args: Args) -> Result {
    let (mut first, mut second) = (Union::default(), Union::default());
    merge_keys(ctx.db, args.words(1)?, &mut first)?;
    merge_keys(ctx.db, args.words(1)?, &mut second)?;
    let shared = hll::intersection(simd(), first.registers(simd()), second.registers(simd()))?;
    ctx.reply.array(2);
    ctx.reply.int(shared.size);
    ctx.reply.int(shared.standard_error);
    Ok(())
}
