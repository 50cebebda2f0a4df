//! The commands that look inside sketches, for tests and diagnosis.

use std::sync::atomic::{AtomicBool, Ordering};

use super::REWRITES;
use super::access::Editor;
use crate::base::cpu::Simd;
use crate::commands::table::GROW;
use crate::commands::{Args, Command, Context, Error, Flags, Keys, Keyword, Result};
use crate::types::hll::{self, Buffer, Registers, Sketch};

pub const COMMANDS: &[Command] = &[
    Command::new("pfdebug", 3, GROW, pfdebug)
        .also(Flags::ADMIN)
        .keys(Keys::at(2), REWRITES)
        .doc("subcommand key", "Inspects a sketch: GETREG, DECODE, ENCODING or TODENSE."),
    Command::new("pfselftest", 1, Flags::ADMIN, pfselftest)
        .doc("", "Checks that sketches count rightly on this machine."),
];

/// Cleared by `PFDEBUG SIMD OFF`. Like the choice of kernels, it holds for the whole process.
static USE_VECTORS: AtomicBool = AtomicBool::new(true);

#[inline]
pub fn simd() -> Simd {
    if USE_VECTORS.load(Ordering::Relaxed) { Simd::active() } else { Simd::SCALAR }
}

fn pfdebug(ctx: &mut Context, mut args: Args) -> Result {
    if args.take("SIMD") {
        let on = args.one_of(&[("ON", true), ("OFF", false)]);
        let on = on.map_err(|_| Error::new("ERR Argument must be ON or OFF"))?;
        USE_VECTORS.store(on, Ordering::Relaxed);
        ctx.reply.status(if on { "enabled" } else { "disabled" });
        return Ok(());
    }
    let subcommand = args.word()?;
    let mut string = ctx.db.write_string(args.word()?, "")?;
    let mut editor = Editor::open(&mut string)?;
    if !editor.exists() {
        return Err(Error::new("ERR The specified key does not exist"));
    }
    let sketch = Sketch::parse(editor.bytes())?;
    match Keyword::new(subcommand).as_bytes() {
        b"ENCODING" => ctx.reply.status(if sketch.is_dense() { "dense" } else { "sparse" }),
        b"DECODE" => {
            let not_sparse = Error::new("ERR HLL encoding is not sparse");
            ctx.reply.bulk(sketch.describe_opcodes().ok_or(not_sparse)?);
        }
        b"TODENSE" => ctx.reply.flag(hll::make_dense(simd(), &mut editor)?),
        b"GETREG" => {
            let mut registers = Registers::new();
            registers.merge(simd(), sketch)?;
            // As in Redis, looking at the registers leaves the sketch dense.
            hll::make_dense(simd(), &mut editor)?;
            ctx.reply.array(registers.values().len());
            registers.values().iter().for_each(|value| ctx.reply.int((*value).into()));
        }
        _ => return Err(Error::quoting("ERR Unknown PFDEBUG subcommand '", subcommand, "'")),
    }
    Ok(())
}

fn pfselftest(ctx: &mut Context, _: Args) -> Result {
    hll::self_test(simd(), ctx.config.hll_sparse_max_bytes)
        .map_err(|failure| format!("TESTFAILED {failure}"))?;
    ctx.reply.ok();
    Ok(())
}
