//! Moving an element from one list to another.

use smallvec::SmallVec;

use super::{ENDS, pop_event, push_event};
use crate::commands::common::timeout_seconds;
use crate::commands::table::GROW;
use crate::commands::{Args, Command, Context, Flags, KeyUse, Keys, Result};
use crate::keyspace::Type;
use crate::types::limits;
use crate::types::list::{End, List};
use crate::types::packed::Item;

pub const COMMANDS: &[Command] = &[
    Command::new("lmove", 5, GROW, |ctx, mut args| Move::with_ends(&mut args)?.now(ctx))
        .key(KeyUse::POPS)
        .keys(Keys::at(2), KeyUse::INSERTS)
        .doc(
            "source destination <LEFT | RIGHT> <LEFT | RIGHT>",
            "Moves an element from an end of one list to an end of another.",
        ),
    Command::new("rpoplpush", 3, GROW, |ctx, mut args| Move::tail_to_head(&mut args)?.now(ctx))
        .key(KeyUse::POPS)
        .keys(Keys::at(2), KeyUse::INSERTS)
        .doc("source destination", "Moves the tail of one list to the head of another."),
    Command::new("blmove", 6, GROW, blmove)
        .also(Flags::BLOCKING)
        .key(KeyUse::POPS)
        .keys(Keys::at(2), KeyUse::INSERTS)
        .doc(
            "source destination <LEFT | RIGHT> <LEFT | RIGHT> timeout",
            "Moves an element from an end of one list to an end of another, or waits.",
        ),
    Command::new("brpoplpush", 4, GROW, brpoplpush)
        .also(Flags::BLOCKING)
        .key(KeyUse::POPS)
        .keys(Keys::at(2), KeyUse::INSERTS)
        .doc(
            "source destination timeout",
            "Moves the tail of one list to the head of another, or waits.",
        ),
];

struct Move<'a> {
    source: &'a [u8],
    destination: &'a [u8],
    from: End,
    to: End,
}

impl<'a> Move<'a> {
    fn tail_to_head(args: &mut Args<'a>) -> Result<Move<'a>> {
        Ok(Move {
            source: args.word()?,
            destination: args.word()?,
            from: End::Back,
            to: End::Front,
        })
    }

    fn with_ends(args: &mut Args<'a>) -> Result<Move<'a>> {
        let keys = Move::tail_to_head(args)?;
        Ok(Move { from: args.one_of(ENDS)?, to: args.one_of(ENDS)?, ..keys })
    }

    /// Says whether there was a source. The push is announced before the pop, as in Redis.
    fn attempt(&self, ctx: &mut Context) -> Result<bool> {
        let (&Move { source, destination, from, to }, limit) = (self, limits::list(ctx.config));
        let Some(mut list) = ctx.db.write::<List>(source, pop_event(from))? else {
            return Ok(false);
        };
        let element = list.outermost(from).with_bytes(|bytes| SmallVec::<u8, 128>::from(bytes));
        if source == destination {
            list.discard(from, 1, limit);
            list.push(to, Item::new(&element), limit);
            list.announce(push_event(to));
        } else {
            drop(list);
            let mut list = ctx.db.write_or_create::<List>(destination, push_event(to))?;
            list.push(to, Item::new(&element), limit);
            drop(list);
            let mut list = ctx.db.write::<List>(source, pop_event(from))?.expect("found above");
            list.discard(from, 1, limit);
            drop(list);
            ctx.db.count_as_one_write();
        }
        ctx.reply.bulk(element);
        Ok(true)
    }

    fn now(&self, ctx: &mut Context) -> Result {
        if !self.attempt(ctx)? {
            ctx.reply.null();
        }
        Ok(())
    }

    /// A move is logged as the command `logged_as`, with the same arguments but for the timeout.
    fn or_wait(&self, ctx: &mut Context, mut args: Args, logged_as: &[u8]) -> Result {
        let timeout = timeout_seconds(args.word()?, ctx.db.now_ms())?;
        if self.attempt(ctx)? {
            let mut words = SmallVec::<&[u8], 5>::from(&args.all()[..args.all().len() - 1]);
            words[0] = logged_as;
            ctx.log.record(&words);
        } else if ctx.may_block {
            ctx.block(&[self.source], Type::List, timeout);
        } else {
            // Redis gives a null string here, though a null array on timeout.
            ctx.reply.null();
        }
        Ok(())
    }
}

fn blmove(ctx: &mut Context, mut args: Args) -> Result {
    Move::with_ends(&mut args)?.or_wait(ctx, args, b"LMOVE")
}

fn brpoplpush(ctx: &mut Context, mut args: Args) -> Result {
    Move::tail_to_head(&mut args)?.or_wait(ctx, args, b"RPOPLPUSH")
}
