//! The arguments that shape a new filter. RedisBloom words its errors differently for the two
//! commands that take them, and some have no `ERR`.

use std::ops::RangeInclusive;

use crate::base::number::{parse_f64, parse_i64};
use crate::commands::{Args, Error, Result};
use crate::types::bloom::{MAX_CAPACITY, MAX_EXPANSION, Spec};

const CAPACITIES: RangeInclusive<i64> = 1..=MAX_CAPACITY as i64;
const EXPANSIONS: RangeInclusive<i64> = 0..=MAX_EXPANSION as i64;

/// `error_rate capacity [EXPANSION expansion] [NONSCALING]`.
pub fn parse_reserve(mut args: Args) -> Result<Spec> {
    let error_rate = parse_f64(args.word()?).ok_or(Error::new("ERR bad error rate"))?;
    if !Spec::allows_error_rate(error_rate) {
        return Err(Error::new("ERR error rate must be in the range (0.000000, 1.000000)"));
    }
    let capacity = reserve_number(args.word()?, "capacity", CAPACITIES)? as u64;
    let (mut expansion, mut fixed) = (None, false);
    while let Some(option) = args.keyword() {
        match option.as_bytes() {
            b"NONSCALING" => fixed = true,
            b"EXPANSION" => {
                let word = args.optional().ok_or(Error::new("ERR no expansion"))?;
                expansion = Some(reserve_number(word, "expansion", EXPANSIONS)? as u32);
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    let expansion = match (fixed, expansion) {
        (true, Some(1..)) => return Err(Error::new("Nonscaling filters cannot expand")),
        (true, _) => 0,
        (false, given) => given.unwrap_or(Spec::DEFAULT.expansion),
    };
    Ok(Spec { error_rate, capacity, expansion })
}

fn reserve_number(word: &[u8], name: &str, range: RangeInclusive<i64>) -> Result<i64> {
    let number = parse_i64(word).ok_or_else(|| format!("ERR bad {name}"))?;
    if !range.contains(&number) {
        let (min, max) = range.into_inner();
        return Err(format!("ERR {name} must be in the range [{min}, {max}]").into());
    }
    Ok(number)
}

/// The options of BF.INSERT.
pub struct Insert {
    pub spec: Spec,
    pub no_create: bool,
    /// CAPACITY or ERROR was given.
    pub is_sized: bool,
}

impl Insert {
    /// Leaves `args` at the first item.
    pub fn parse(args: &mut Args) -> Result<Insert> {
        let mut insert = Insert { spec: Spec::DEFAULT, no_create: false, is_sized: false };
        let mut fixed = false;
        loop {
            // At least an item follows every option.
            let option = args.keyword().filter(|_| !args.is_empty());
            match option.ok_or_else(|| Error::arity("bf.insert"))?.as_bytes() {
                b"ITEMS" => break,
                b"NOCREATE" => insert.no_create = true,
                b"NONSCALING" => fixed = true,
                b"CAPACITY" => {
                    let capacity = args.int_or(CAPACITIES, Error::new("Bad capacity"))?;
                    (insert.spec.capacity, insert.is_sized) = (capacity as u64, true);
                }
                b"ERROR" => {
                    let rate = parse_f64(args.word()?).filter(|r| Spec::allows_error_rate(*r));
                    insert.spec.error_rate = rate.ok_or(Error::new("Bad error rate"))?;
                    insert.is_sized = true;
                }
                b"EXPANSION" => {
                    let expansion = args.int_or(EXPANSIONS, Error::new("Bad expansion"))?;
                    insert.spec.expansion = expansion as u32;
                }
                _ => return Err(Error::new("Unknown argument received")),
            }
        }
        if fixed {
            insert.spec.expansion = 0;
        }
        Ok(insert)
    }
}
