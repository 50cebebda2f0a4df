//! `math.random`, on POSIX's `lrand48`, so that a seed gives the numbers that it gives in Redis.

use crate::engine::Engine;
use crate::engine::scripting::lua::{Outcome, Raise, Stack, native};
use crate::engine::scripting::sandbox::Member::Function;
use crate::engine::scripting::sandbox::Members;

pub const MEMBERS: Members =
    &[("random", Function(native(random))), ("randomseed", Function(native(seed)))];

const LARGEST: u64 = i32::MAX as u64;

fn random(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    let state = &mut engine.scripts.run.random_state;
    *state = state.wrapping_mul(0x5_deec_e66d).wrapping_add(0xb) % (1 << 48);
    let fraction = ((*state >> 17) % LARGEST) as f64 / LARGEST as f64;
    let (least, most) = match stack.top() {
        0 => {
            stack.push_number(fraction);
            return Ok(1);
        }
        1 => (1.0, stack.integer_argument(1)? as f64),
        2 => (stack.integer_argument(1)? as f64, stack.integer_argument(2)? as f64),
        _ => return Err(Raise::message("wrong number of arguments")),
    };
    if least > most {
        return Err(Raise::argument(stack.top(), "interval is empty"));
    }
    stack.push_number((fraction * (most - least + 1.0)).floor() + least);
    Ok(1)
}

fn seed(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    engine.scripts.run.random_state = u64::from(stack.integer_argument(1)? as u32) << 16 | 0x330e;
    Ok(0)
}
