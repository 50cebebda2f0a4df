//! The longest common subsequence of two strings.

use crate::commands::table::READ;
use crate::commands::{Args, Command, Context, Error, KeyUse, Keys, Result};
use crate::protocol::Reply;
use crate::types::string::lcs::{self, Match};

pub const COMMANDS: &[Command] = &[Command::new("lcs", -3, READ, lcs)
    .keys(Keys::Range { first: 1, last: 2, step: 1 }, KeyUse::READS)
    .doc(
        "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
        "Finds the longest subsequence that two strings share.",
    )];

/// What Redis spends on each pair of bytes. We spend a bit, but keep its limit to bound the time.
const REDIS_CELL_BYTES: u64 = 4;

#[derive(Default)]
struct Options {
    length_only: bool,
    indexes: bool,
    min_match_len: i64,
    with_match_len: bool,
}

impl Options {
    fn parse(mut args: Args) -> Result<Options> {
        let mut options = Options::default();
        while let Some(option) = args.keyword() {
            match option.as_bytes() {
                b"LEN" => options.length_only = true,
                b"IDX" => options.indexes = true,
                b"MINMATCHLEN" => options.min_match_len = args.int()?,
                b"WITHMATCHLEN" => options.with_match_len = true,
                _ => return Err(Error::SYNTAX),
            }
        }
        if options.length_only && options.indexes {
            return Err(Error::new(
                "ERR If you want both the length and indexes, please just use IDX.",
            ));
        }
        Ok(options)
    }
}

fn lcs(ctx: &mut Context, mut args: Args) -> Result {
    let (Ok(left), Ok(right)) = (ctx.db.string(args.word()?), ctx.db.string(args.word()?)) else {
        return Err(Error::new("ERR The specified keys must contain string values"));
    };
    let (left, right) = (left.unwrap_or_default(), right.unwrap_or_default());
    let options = Options::parse(args)?;
    let cells = (left.len() as u64 + 1) * (right.len() as u64 + 1);
    if cells * REDIS_CELL_BYTES > ctx.max_string_len() as u64 {
        return Err(Error::new(
            "ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len",
        ));
    }
    let (left, right) = (left.to_bytes(), right.to_bytes());
    if options.length_only {
        ctx.reply.count(lcs::length(&left, &right));
        return Ok(());
    }
    let mut matches = lcs::matches(&left, &right);
    let len = matches.iter().map(|stretch| stretch.len).sum();
    if options.indexes {
        matches.retain(|stretch| stretch.len as i64 >= options.min_match_len);
        reply_indexes(ctx.reply, &matches, len, options.with_match_len);
    } else {
        ctx.reply.bulk_with(len, |out| {
            for stretch in matches.iter().rev() {
                out.extend_from_slice(&left[stretch.left_start..][..stretch.len]);
            }
        });
    }
    Ok(())
}

fn reply_indexes(reply: &mut Reply, matches: &[Match], len: usize, with_match_len: bool) {
    reply.map(2);
    reply.bulk("matches");
    reply.array(matches.len());
    for stretch in matches {
        reply.array(2 + usize::from(with_match_len));
        for start in [stretch.left_start, stretch.right_start] {
            reply.array(2);
            reply.count(start);
            reply.count(start + stretch.len - 1);
        }
        if with_match_len {
            reply.count(stretch.len);
        }
    }
    reply.bulk("len");
    reply.count(len);
}
