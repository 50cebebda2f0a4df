//! Streams: nodes of entries, the stream's counters, then its groups.
//!
//! A node is a base id and a listpack. That opens with the counts of live and of deleted entries,
//! the number of shared names, the names, and 0. An entry is its flags, the two parts of its id
//! less the base's, then its values, or else its field count and names and values, and last how
//! many elements all that took. A node becomes one block, so trimming cuts where it would have.
//!
//! A group lists its pending entries, and then each consumer lists the ids that it owns.

use std::sync::Once;

use super::elements::Elements;
use super::error::{Result, damaged, ensure, unsupported};
use super::format::kind;
use super::input::Input;
use super::listpack::{self, Listpack};
use super::output::Output;
use crate::types::stream::{
    BlockLimits, Delivery, Entries, Entry, Group, History, Id, NewFields, Progress, Stream,
};

const DELETED: i64 = 1;
const SHARED_NAMES: i64 = 2;
const UNKNOWN_COUNT: u64 = u64::MAX;
const NEVER_MS: i64 = -1;
/// How many times its own size a node's entries may come to with their shared names spelled out.
/// No more entries than this share them in a node that we write.
const MAX_EXPANSION: usize = 1024;
/// Shared names longer than this are never stored again for each entry.
const LONG_NAMES_BYTES: usize = 256;
/// The most that a listpack can hold. One entry alone may be longer than the longest string.
const MAX_NODE_BYTES: usize = u32::MAX as usize;
/// The seconds and the number of ids that Redis remembers of each producer, unless told otherwise.
const DEFAULT_PRODUCER_LIMITS: [u64; 2] = [100, 100];

fn put_id(out: &mut Output, id: Id) {
    out.number(id.ms);
    out.number(id.seq);
}

fn raw(id: Id) -> [u8; 16] {
    id.to_bits().to_be_bytes()
}

pub fn encode(out: &mut Output, stream: &Stream) {
    let (entries, mut node) = (stream.entries(), Listpack::default());
    out.count(entries.block_count());
    for block in entries.blocks() {
        out.bytes(&raw(pack_node(&mut node, block)));
        out.bytes(node.finish());
    }
    out.count(entries.len());
    let History { last_id, max_deleted_id, entries_added } = entries.history;
    [last_id, entries.first_id(), max_deleted_id].into_iter().for_each(|id| put_id(out, id));
    out.number(entries_added);
    out.count(stream.group_count());
    for (name, group) in stream.groups() {
        out.bytes(name);
        encode_group(out, group);
    }
}

/// Returns the node's base id.
fn pack_node<'a>(node: &mut Listpack, entries: impl Iterator<Item = Entry<'a>> + Clone) -> Id {
    let first = entries.clone().next().expect("every block has a live entry");
    let names = |entry: &Entry<'a>| entry.fields().map(|(name, _)| name);
    node.start();
    for count in [entries.clone().count(), 0, first.field_count] {
        node.push_int(count as i64);
    }
    names(&first).for_each(|name| node.push(name));
    node.push_int(0);
    for (nth, entry) in entries.enumerate() {
        let shares = nth < MAX_EXPANSION && names(&entry).eq(names(&first));
        let fields = entry.field_count as i64;
        node.push_int(if shares { SHARED_NAMES } else { 0 });
        node.push_int(entry.id.ms.wrapping_sub(first.id.ms) as i64);
        node.push_int(entry.id.seq.wrapping_sub(first.id.seq) as i64);
        if !shares {
            node.push_int(fields);
        }
        for (name, value) in entry.fields() {
            if !shares {
                node.push(name);
            }
            node.push(value);
        }
        node.push_int(if shares { fields + 3 } else { 2 * fields + 4 });
    }
    first.id
}

fn encode_group(out: &mut Output, group: &Group) {
    put_id(out, group.progress.last_delivered_id);
    out.number(group.progress.entries_read.unwrap_or(UNKNOWN_COUNT));
    out.count(group.pending_len());
    for (id, delivery) in group.pending_from(Id::MIN) {
        out.raw(&raw(id));
        out.time_ms(delivery.time_ms);
        out.number(delivery.count);
    }
    out.count(group.consumer_count());
    for consumer in group.consumers() {
        out.bytes(consumer.name());
        out.time_ms(consumer.seen_ms);
        out.time_ms(consumer.active_ms.unwrap_or(NEVER_MS));
        out.count(consumer.pending_len());
        consumer.pending_from(Id::MIN).for_each(|id| out.raw(&raw(id)));
    }
}

fn id(input: &mut Input) -> Result<Id> {
    Ok(Id { ms: input.number()?, seq: input.number()? })
}

fn from_raw(bytes: [u8; 16]) -> Id {
    Id::from_bits(u128::from_be_bytes(bytes))
}

pub fn decode(input: &mut Input, kind: u8, node: &mut Elements) -> Result<Stream> {
    let mut stream = Stream::default();
    let entries = stream.entries_mut();
    for _ in 0..input.number()? {
        let base = input.string()?.try_into().map_err(|_| damaged("a malformed stream id"))?;
        let stored = input.string_start_within(MAX_NODE_BYTES)?;
        node.read_packed_body(input, stored, listpack::unpack)?;
        unpack_node(node, from_raw(base), entries)
            .ok_or_else(|| damaged("a malformed run of stream entries"))?;
        node.clear();
    }
    let (len, last_id) = (input.number()?, id(input)?);
    let mut history = History { last_id, max_deleted_id: Id::MIN, entries_added: len };
    if kind >= kind::STREAM_WITH_HISTORY {
        let _first_id = id(input)?;
        (history.max_deleted_id, history.entries_added) = (id(input)?, input.number()?);
    }
    let counts_agree = len == entries.len() as u64 && len <= history.entries_added;
    ensure(counts_agree, "a stream's counts disagree with its entries")?;
    ensure(last_id >= entries.history.last_id, "a stream has an entry past its last id")?;
    entries.history = history;
    for _ in 0..input.number()? {
        let name = input.string()?;
        let group = decode_group(input, kind, stream.entries())?;
        ensure(stream.add_group(&name, group), "a consumer group appears twice")?;
    }
    if kind >= kind::STREAM_WITH_PRODUCERS {
        refuse_producers(input)?;
    }
    Ok(stream)
}

/// Appends a node's live entries. `None` if it is unsound.
fn unpack_node(node: &mut Elements, base: Id, entries: &mut Entries) -> Option<()> {
    const NAMES_AT: usize = 3;
    let count = |node: &Elements, at| usize::try_from(node.int(at)?).ok();
    let fields = |node: &Elements, at| count(node, at).filter(|&fields| fields < node.len());
    let (mut live, mut deleted, shared) = (count(node, 0)?, count(node, 1)?, fields(node, 2)?);
    (node.int(NAMES_AT + shared)? == 0).then_some(())?;
    (NAMES_AT..NAMES_AT + shared).for_each(|at| node.spell(at));
    let name_bytes: usize = (NAMES_AT..NAMES_AT + shared).map(|at| node.text(at).len()).sum();
    // Even an empty name takes a byte.
    let name_bytes = name_bytes + shared;
    let mut allowance = MAX_EXPANSION * node.text_len();

    // A block keeps the names of its first entry once for all.
    let mut block_shares = None;
    let mut at = NAMES_AT + shared + 1;
    while at < node.len() {
        let flags = node.int(at)?;
        let ms = base.ms.wrapping_add_signed(node.int(at + 1)?);
        let id = Id { ms, seq: base.seq.wrapping_add_signed(node.int(at + 2)?) };
        let shares = flags & SHARED_NAMES != 0;
        let (body, fields) =
            if shares { (at + 3, shared) } else { (at + 4, fields(node, at + 3)?) };
        let end = body + if shares { fields } else { 2 * fields };
        (fields > 0 && count(node, end)? == end - at).then_some(())?;
        at = end + 1;
        if flags & DELETED != 0 {
            deleted = deleted.checked_sub(1)?;
            continue;
        }
        live = live.checked_sub(1)?;
        allowance = allowance.checked_sub(if shares { name_bytes } else { 0 })?;
        let needs_names = shares && name_bytes > LONG_NAMES_BYTES;
        let opens_block = block_shares.is_none_or(|has_names: bool| needs_names && !has_names);
        if opens_block {
            block_shares = Some(shares);
        }
        // A limit of one entry closes the block before, and zero is no limit.
        let limits = BlockLimits { entries: opens_block.into(), bytes: 0 };
        (body..end).for_each(|at| node.spell(at));
        let items = (0..2 * fields).map(|nth| match (shares, nth % 2) {
            (true, 0) => node.text(NAMES_AT + nth / 2),
            (true, _) => node.text(body + nth / 2),
            (false, _) => node.text(body + nth),
        });
        let fields = NewFields::new(items)?;
        (id > entries.history.last_id).then(|| entries.append(id, &fields, limits))?;
    }
    (live == 0 && deleted == 0).then_some(())
}

fn decode_group(input: &mut Input, kind: u8, entries: &Entries) -> Result<Group> {
    let last_delivered_id = id(input)?;
    let mut progress = Progress { last_delivered_id, entries_read: None };
    if kind >= kind::STREAM_WITH_HISTORY {
        progress.entries_read = Some(input.number()?).filter(|&read| read != UNKNOWN_COUNT);
    } else if entries.is_empty() {
        progress.entries_read = Some(0);
    } else {
        progress.advance(last_delivered_id, entries);
    }
    let mut pending = Vec::new();
    for _ in 0..input.number()? {
        pending.push((from_raw(input.array()?), input.time_ms()?, input.number()?));
    }
    pending.sort_unstable();

    let mut group = Group::new(progress);
    for _ in 0..input.number()? {
        let (name, seen_ms) = (input.string()?, input.time_ms()?);
        let has_active_time = kind >= kind::STREAM_WITH_ACTIVE_TIMES;
        let active_ms = if has_active_time { input.time_ms()? } else { seen_ms };
        let (name, is_new) = group.see_consumer(&name, seen_ms);
        ensure(is_new, "a consumer appears twice")?;
        let consumer = group.consumer_mut(&name).expect("the consumer was just made");
        consumer.active_ms = Some(active_ms).filter(|&ms| ms != NEVER_MS);
        for _ in 0..input.number()? {
            let id = from_raw(input.array()?);
            let found = pending.binary_search_by_key(&id, |entry| entry.0).ok();
            let found = found.filter(|_| group.delivery(id).is_none());
            let found = found.ok_or_else(|| damaged("a consumer owns what is not its to own"))?;
            let (_, time_ms, count) = pending[found];
            // A claim is logged with its count, which RETRYCOUNT must be able to take.
            let count = count.min(i64::MAX as u64);
            group.deliver(id, Delivery { consumer: name.clone(), time_ms, count });
        }
    }
    if kind >= kind::STREAM_WITH_RELEASED && input.number()? > 0 {
        return Err(unsupported("a stream with entries released by XNACK"));
    }
    ensure(group.pending_len() == pending.len(), "a pending entry has no consumer")?;
    Ok(group)
}

/// Reads what Redis keeps to make XADD idempotent, which must be nothing but settings and counters.
fn refuse_producers(input: &mut Input) -> Result {
    let limits = [input.number()?, input.number()?];
    if input.number()? > 0 {
        return Err(unsupported("a stream with the ids of idempotent producers (XADD IDMP)"));
    }
    let _counters = [input.number()?, input.number()?];
    if limits != DEFAULT_PRODUCER_LIMITS {
        static WARNING: Once = Once::new();
        WARNING.call_once(|| {
            tracing::warn!("streams' settings for idempotent producers (XCFGSET) are not kept");
        });
    }
    Ok(())
}
