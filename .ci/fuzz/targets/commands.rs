//! Scripts of data commands with wild arguments. Each command gives one well-formed reply.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use tessera_fuzz::{Session, allocator, data_commands, grammar, script, seeds};

fn start() {
    // One reply may hold many copies of the longest string.
    allocator::allow(1 << 30);
    data_commands();
    seeds::plant(|| {
        let cases = seeds::cases().into_iter().map(|case| script::render(&case));
        cases.chain(script::FIXTURES.iter().map(|&fixture| fixture.into())).collect()
    });
}

fuzz_target!(init: start(), |text: &[u8]| Session::with(|session| script::run(session, text)));

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    let mut lines = script::parse(&data[..size]);
    for _ in 0..rng.usize(1..6) {
        grammar::mutate(&mut lines, &mut rng);
    }
    let text = script::render(&lines);
    if text.len() > max_size || rng.u8(..4) == 0 {
        return fuzzer_mutate(data, size, max_size);
    }
    data[..text.len()].copy_from_slice(&text);
    text.len()
});
