//! Bloom filters, as the value of a module type of our own, so that another server refuses them
//! rather than misreads them.
//!
//! The fields are the error rate, the first capacity, the expansion, the items and the number of
//! stages. A stage is its lines, its probes and the number of pages that follow, each as its index
//! and a string of little-endian words. Pages that were never written to are left out.

use super::error::{Result, damaged, ensure, unsupported};
use super::format::{field, module_name};
use super::input::Input;
use super::output::Output;
use crate::types::bloom::{Bloom, Line, MAX_BYTES, MAX_STAGES, Shape, Spec, Stage};

/// `TessBloom`, version 0.
const TYPE_ID: u64 = 0x4deb_2c06_5a28_9800;
const MALFORMED: &str = "a malformed Bloom filter";

pub fn encode(out: &mut Output, filter: &Bloom) {
    let put = |out: &mut Output, numbers: &[u64]| {
        numbers.iter().flat_map(|&number| [field::UNSIGNED, number]).for_each(|n| out.number(n));
    };
    let (spec, stages) = (filter.spec(), filter.stages());
    out.number(TYPE_ID);
    out.number(field::DOUBLE);
    out.raw(&spec.error_rate.to_le_bytes());
    put(out, &[spec.capacity, spec.expansion.into(), filter.items(), stages.len() as u64]);
    let mut bytes = Vec::new();
    for stage in stages {
        let Shape { lines, probes } = stage.shape();
        put(out, &[lines.into(), probes.into(), stage.pages().flatten().count() as u64]);
        for (index, page) in (0..).zip(stage.pages()) {
            let Some(lines) = page else { continue };
            bytes.clear();
            bytes.extend(lines.iter().flat_map(|line| line.0).flat_map(u64::to_le_bytes));
            put(out, &[index]);
            out.number(field::STRING);
            out.bytes(&bytes);
        }
    }
    out.number(field::END);
}

fn expect(input: &mut Input, tag: u64) -> Result {
    ensure(input.number()? == tag, MALFORMED)
}

fn unsigned<T: TryFrom<u64>>(input: &mut Input) -> Result<T> {
    expect(input, field::UNSIGNED)?;
    T::try_from(input.number()?).map_err(|_| damaged(MALFORMED))
}

/// Reads a module's value, which must be one of our filters.
pub fn decode(input: &mut Input) -> Result<Bloom> {
    let id = input.number()?;
    if id != TYPE_ID {
        return Err(unsupported(format!("a value of the module type {}", module_name(id))));
    }
    expect(input, field::DOUBLE)?;
    let error_rate = input.double()?;
    let spec = Spec { error_rate, capacity: unsigned(input)?, expansion: unsigned(input)? };
    let items = unsigned(input)?;
    let (mut stages, mut total_bytes) = (Vec::new(), 0);
    for _ in 0..unsigned::<usize>(input)? {
        let shape = Shape { lines: unsigned(input)?, probes: unsigned(input)? };
        total_bytes += shape.bytes();
        ensure(total_bytes <= MAX_BYTES && stages.len() < MAX_STAGES, MALFORMED)?;
        stages.push(stage(input, shape)?);
    }
    expect(input, field::END)?;
    Bloom::from_stages(spec, items, stages).ok_or_else(|| damaged(MALFORMED))
}

fn stage(input: &mut Input, shape: Shape) -> Result<Stage> {
    let mut stage = Stage::new(shape).ok_or_else(|| damaged(MALFORMED))?;
    let (mut bytes, mut previous) = (Vec::new(), None);
    for _ in 0..unsigned::<usize>(input)? {
        let index = unsigned(input)?;
        expect(input, field::STRING)?;
        input.string_into(&mut bytes)?;
        let (lines, rest) = bytes.as_chunks::<{ size_of::<Line>() }>();
        let line = |bytes| Line(bytemuck::pod_read_unaligned::<[u64; 8]>(bytes).map(u64::from_le));
        let lines: Vec<Line> = lines.iter().map(|bytes| line(bytes)).collect();
        ensure(rest.is_empty() && previous.replace(index) < Some(index), MALFORMED)?;
        stage.restore_page(index, &lines).ok_or_else(|| damaged(MALFORMED))?;
    }
    Ok(stage)
}
