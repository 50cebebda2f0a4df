//! SORT and SORT_RO.

mod order;
mod pattern;

use std::ops::Range;

use self::order::Selection;
use self::pattern::{Found, Pattern};
use super::common::MAX_REPLY_BYTES;
use super::table::{GROW, READ};
use super::{Args, Command, Context, Effects, Error, Flags, KeyUse, Keys, Keyword, Result};
use crate::keyspace::{Expiry, Keyspace, ValueRef};
use crate::types::limits;
use crate::types::list::{End, List};
use crate::types::packed::Item;

pub const COMMANDS: &[&[Command]] = &[&[
    Command::new("sort", -2, GROW, |ctx, args| sort(ctx, args, true))
        .also(Flags::DANGEROUS)
        .key(KeyUse::READS)
        .keys(Keys::Unknown, KeyUse::READS)
        .keys(Keys::Unknown, KeyUse::OVERWRITES)
        .exact_keys(source_and_destination)
        .doc(
            "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] \
             [ALPHA] [STORE destination]",
            "Sorts a list, set or sorted set, and returns or stores the result.",
        ),
    Command::new("sort_ro", -2, READ, |ctx, args| sort(ctx, args, false))
        .also(Flags::DANGEROUS)
        .key(KeyUse::READS)
        .keys(Keys::Unknown, KeyUse::READS)
        .doc(
            "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] \
             [ALPHA]",
            "Sorts a list, set or sorted set, and returns the result.",
        ),
]];

/// The last STORE counts, and the argument of another option is not a STORE.
fn source_and_destination(words: &[&[u8]], visit: &mut dyn FnMut(usize, KeyUse)) {
    visit(1, KeyUse::READS);
    let (mut at, mut found) = (2, None);
    while at + 1 < words.len() {
        at += match Keyword::new(words[at]).as_bytes() {
            b"LIMIT" => 3,
            b"BY" | b"GET" => 2,
            b"STORE" => {
                found = Some(at + 1);
                2
            }
            _ => 1,
        };
    }
    found.into_iter().for_each(|at| visit(at, KeyUse::OVERWRITES));
}

/// Patterns can multiply a small input without bound.
fn within_limit(bytes: usize) -> Result {
    let error = Error::new("ERR the values that SORT's patterns name would exceed 2 GB");
    if bytes <= MAX_REPLY_BYTES { Ok(()) } else { Err(error) }
}

struct Options<'a> {
    key: &'a [u8],
    /// `None` leaves the elements in their own order.
    by: Option<Pattern<'a>>,
    gets: Vec<Pattern<'a>>,
    offset: i64,
    count: i64,
    descending: bool,
    alpha: bool,
    destination: Option<&'a [u8]>,
}

impl<'a> Options<'a> {
    fn parse(mut args: Args<'a>, may_store: bool, reads_any_key: bool) -> Result<Options<'a>> {
        let denied = |option: &[u8]| {
            Err(Error::quoting(
                "ERR ",
                option,
                " option of SORT denied due to insufficient ACL permissions.",
            ))
        };
        let mut options = Options {
            key: args.word()?,
            by: Some(Pattern::Element),
            gets: Vec::new(),
            offset: 0,
            count: -1,
            descending: false,
            alpha: false,
            destination: None,
        };
        while let Some(option) = args.keyword() {
            match option.as_bytes() {
                b"ASC" => options.descending = false,
                b"DESC" => options.descending = true,
                b"ALPHA" => options.alpha = true,
                b"LIMIT" if args.len() >= 2 => {
                    (options.offset, options.count) = (args.int()?, args.int()?);
                }
                b"STORE" if may_store => options.destination = Some(args.word()?),
                b"GET" if !reads_any_key && !args.is_empty() => return denied(b"GET"),
                b"GET" => options.gets.push(Pattern::parse(args.word()?)),
                // As in Redis, a later BY does not undo one that turned sorting off.
                b"BY" => {
                    let pattern = Pattern::parse(args.word()?);
                    if pattern.reads_keys() && !reads_any_key {
                        return denied(b"BY");
                    }
                    options.by = options.by.and(Some(pattern).filter(Pattern::reads_keys));
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(options)
    }

    fn ranks(&self, len: usize) -> Range<usize> {
        let start = usize::try_from(self.offset).unwrap_or(0).min(len);
        start..start + usize::try_from(self.count).unwrap_or(len).min(len - start)
    }

    /// The wanted elements of the key, in order. If `must_repeat`, the order of a set is not
    /// left to chance.
    fn elements<'d>(&self, db: &'d Keyspace, must_repeat: bool) -> Result<Vec<Item<'d>>> {
        let Some(value) = db.get(self.key).map(|entry| entry.value()) else { return Ok(vec![]) };
        let (len, is_set) = match value {
            ValueRef::List(list) => (list.len(), false),
            ValueRef::SortedSet(sorted) => (sorted.len(), false),
            ValueRef::Set(set) => (set.len(), true),
            _ => return Err(Error::WRONG_TYPE),
        };
        let selection = Selection { ranks: self.ranks(len), descending: self.descending };
        let (by, alpha) = match self.by {
            Some(by) => (by, self.alpha),
            None if is_set && must_repeat => (Pattern::Element, true),
            None => return Ok(in_own_order(value, &selection)),
        };
        let elements = in_own_order(value, &Selection { ranks: 0..len, descending: false });
        let weights = by.look_up(db, &elements);
        if alpha {
            selection.by_text(&elements, &weights, is_set)
        } else {
            selection.by_number(&elements, &weights)
        }
    }

    /// For each GET, what it names for each element.
    fn columns<'d>(&self, db: &'d Keyspace, elements: &[Item<'d>]) -> Result<Vec<Vec<Found<'d>>>> {
        if self.gets.is_empty() {
            return Ok(vec![Pattern::Element.look_up(db, elements)]);
        }
        let cell_bytes = (size_of::<Found>() * elements.len()).saturating_mul(self.gets.len());
        within_limit(cell_bytes)?;
        let columns: Vec<_> = self.gets.iter().map(|get| get.look_up(db, elements)).collect();
        within_limit(columns.iter().flatten().map(|found| found.text_len()).sum())?;
        Ok(columns)
    }
}

/// A set has no order to reverse.
fn in_own_order<'d>(value: ValueRef<'d>, selection: &Selection) -> Vec<Item<'d>> {
    let Range { start, end } = selection.ranks;
    let mut elements = Vec::with_capacity(end - start);
    let member = |(member, _)| Item::Text(member);
    match value {
        ValueRef::List(list) => {
            let from = if selection.descending { End::Back } else { End::Front };
            elements.extend(list.walk(from, start).take(end - start));
        }
        ValueRef::SortedSet(sorted) if selection.descending => {
            let ranks = sorted.len() - end..sorted.len() - start;
            elements.extend(sorted.range(ranks).rev().map(member));
        }
        ValueRef::SortedSet(sorted) => elements.extend(sorted.range(start..end).map(member)),
        ValueRef::Set(set) => elements.extend(set.iter().take(end).skip(start)),
        _ => unreachable!("only lists, sets and sorted sets are sorted"),
    }
    elements
}

fn sort(ctx: &mut Context, args: Args, may_store: bool) -> Result {
    let options = Options::parse(args, may_store, ctx.reads_any_key)?;
    let limit = limits::list(ctx.config);
    let elements = options.elements(ctx.db, options.destination.is_some() || !ctx.may_block)?;
    let columns = options.columns(ctx.db, &elements)?;
    let cells = (0..elements.len()).flat_map(|row| columns.iter().map(move |column| column[row]));
    let Some(destination) = options.destination else {
        ctx.reply.array(elements.len() * columns.len());
        cells.for_each(|cell| cell.reply(ctx.reply));
        return Ok(());
    };
    let mut stored = List::default();
    cells.for_each(|cell| match cell {
        Found::Item(number @ Item::Int(_)) => stored.push(End::Back, number, limit),
        _ => stored.push(End::Back, Item::new(&cell.text().unwrap_or_default()), limit),
    });
    // What a pattern finds depends on which keys and fields have expired by now.
    let reads_keys = options.by.iter().chain(&options.gets).any(Pattern::reads_keys);
    if ctx.log.wanted && reads_keys && (!stored.is_empty() || ctx.db.peek(destination).is_some()) {
        record_list(ctx.log, destination, &stored);
    }
    ctx.reply.count(stored.len());
    ctx.db.slot(destination).set(stored, Expiry::Never, "sortstore");
    Ok(())
}

fn record_list(log: &mut Effects, key: &[u8], list: &List) {
    const ELEMENTS_PER_PUSH: usize = 1024;
    log.record(&[b"DEL", key]);
    let mut walk = list.iter();
    for _ in 0..list.len().div_ceil(ELEMENTS_PER_PUSH) {
        let batch: Vec<_> = walk.by_ref().take(ELEMENTS_PER_PUSH).map(Item::to_vec).collect();
        let words = [b"RPUSH", key].into_iter().chain(batch.iter().map(Vec::as_slice));
        log.record(&words.collect::<Vec<_>>());
    }
}
