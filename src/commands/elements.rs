//! Replies made of a collection's elements, which several families write.

use fastrand::Rng;

use super::common::{MAX_REPEATED_DRAWS, MAX_REPLY_BYTES, REPLY_TOO_LONG, Scan, Scanned};
use super::{Args, Error, Result};
use crate::protocol::Reply;
use crate::types::hash::{Population, Record};
use crate::types::packed::Item;

#[inline(always)]
pub fn write_item(reply: &mut Reply, item: Item) {
    match item {
        Item::Text(text) => reply.bulk(text),
        Item::Int(value) => reply.bulk_int(value),
    }
}

#[inline(always)]
pub fn write_or_null(reply: &mut Reply, item: Option<Item>) {
    match item {
        Some(item) => write_item(reply, item),
        None => reply.null(),
    }
}

/// Writes `elements`, among which one long value may be repeated any number of times. A reply
/// that turns out large has its rest measured first, and is refused if that is absurd.
pub fn write_bounded<T>(
    reply: &mut Reply,
    mut elements: impl Iterator<Item = T> + Clone,
    bytes_of: impl Fn(T) -> usize,
    write: impl Fn(&mut Reply, T),
) -> Result {
    const UNMEASURED_BYTES: usize = 1 << 20;
    let start = reply.len();
    while reply.len() - start < UNMEASURED_BYTES {
        let Some(element) = elements.next() else { return Ok(()) };
        write(reply, element);
    }
    let fits =
        |total: usize, element| Some(total + bytes_of(element)).filter(|&n| n <= MAX_REPLY_BYTES);
    elements.clone().try_fold(reply.len() - start, fits).ok_or(REPLY_TOO_LONG)?;
    elements.for_each(|element| write(reply, element));
    Ok(())
}

/// The count of a command that picks elements at random.
pub fn sample_count(args: &mut Args) -> Result<i64> {
    args.int_in(-i64::MAX..=i64::MAX)
}

/// Reads `count [option]`, where the option adds a value or a score to each element.
pub fn sample_count_with(mut args: Args, option: &str) -> Result<(i64, bool)> {
    let (count, is_paired) = (sample_count(&mut args)?, args.take(option));
    args.finish()?;
    if is_paired && count.abs() > i64::MAX / 2 {
        return Err(Error::OUT_OF_RANGE);
    }
    Ok((count, is_paired))
}

/// Writes up to `count` different records, or if it is negative, that many independent draws.
pub fn write_sample(
    reply: &mut Reply,
    rng: &mut Rng,
    population: Option<&impl Population>,
    count: i64,
    with_values: bool,
) -> Result {
    let header = if with_values { Reply::pairs } else { Reply::array };
    let write = |reply: &mut Reply, record: Record| {
        if with_values {
            reply.pair();
        }
        write_record(reply, record, with_values);
    };
    let Some(population) = population else {
        reply.array(0);
        return Ok(());
    };
    if let Ok(count) = usize::try_from(count) {
        header(reply, count.min(population.records().len()));
        population.sample_distinct(count, rng, |record| write(reply, record));
        return Ok(());
    }
    if count.unsigned_abs() > MAX_REPEATED_DRAWS {
        return Err(Error::OUT_OF_RANGE);
    }
    let count = count.unsigned_abs() as usize;
    header(reply, count);
    let bytes_of = |record: Record| {
        record.key.text_len() + if with_values { record.value.text_len() } else { 0 }
    };
    write_bounded(reply, population.draws(count, rng.fork()).take(count), bytes_of, write)
}

#[inline(always)]
pub fn write_record(reply: &mut Reply, record: Record, with_value: bool) {
    write_item(reply, record.key);
    if with_value {
        write_item(reply, record.value);
    }
}

/// Writes a page of HSCAN or SSCAN. `args` are the options.
pub fn write_page(
    reply: &mut Reply,
    population: Option<&impl Population>,
    cursor: u64,
    args: Args,
    scanned: Scanned,
) -> Result {
    let Some(population) = population else {
        Scan::header(reply, 0, 0);
        return Ok(());
    };
    let scan = Scan::parse(args, scanned)?;
    let with_values = scanned == Scanned::Hash && !scan.no_values;
    scan.reply(reply, cursor, |cursor, reply, tally| {
        population.scan(cursor, |record| {
            tally.visited += 1;
            if record.key.with_bytes(|key| scan.matches(key)) {
                write_record(reply, record, with_values);
                tally.written += 1 + usize::from(with_values);
            }
        })
    });
    Ok(())
}
