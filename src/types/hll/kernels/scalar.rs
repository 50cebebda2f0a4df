//! The kernels without vectors: the fallback, and the oracle for the others.

use super::RegisterSet;
use crate::types::hll::sparse::{self, Place, Run};
use crate::types::hll::{DENSE_LEN, HEADER_LEN, Histogram, REGISTERS, Registers, SketchError};

pub fn merge_dense(registers: &mut Registers, sketches: &[&[u8; DENSE_LEN]]) {
    for sketch in sketches {
        let threes = sketch[HEADER_LEN..].as_chunks().0;
        for (four, &[a, b, c]) in registers.0.as_chunks_mut::<4>().0.iter_mut().zip(threes) {
            *four = [
                four[0].max(a & 63),
                four[1].max((a >> 6 | b << 2) & 63),
                four[2].max((b >> 4 | c << 4) & 63),
                four[3].max(c >> 2),
            ];
        }
    }
}

pub fn pack(registers: &Registers, body: &mut [u8]) {
    for (three, &[a, b, c, d]) in body.as_chunks_mut().0.iter_mut().zip(registers.0.as_chunks().0) {
        *three = [a | b << 6, b >> 2 | c << 4, c >> 4 | d << 2];
    }
}

pub fn histogram(registers: &Registers) -> Histogram {
    // Neighbours are often equal. With a table each, they do not wait for one counter.
    let mut tables = [[0; 64]; 4];
    for four in registers.0.as_chunks::<4>().0 {
        for (table, value) in tables.iter_mut().zip(four) {
            table[usize::from(value & 63)] += 1;
        }
    }
    std::array::from_fn(|value| tables.iter().map(|table| table[value]).sum())
}

pub fn differences(a: &Registers, b: &Registers) -> RegisterSet {
    let mut set = [0; _];
    for (index, (a, b)) in a.0.iter().zip(&b.0).enumerate() {
        set[index / 64] |= u64::from(a != b) << (index % 64);
    }
    set
}

/// Visits the runs of a sparse body, none of them past the last register, and checks the body.
fn walk(body: &[u8], mut visit: impl FnMut(Place, Run)) -> Result<(), SketchError> {
    let mut end = (0, 0);
    for (place, run) in sparse::runs(body) {
        end = (place.at + run.bytes, place.first + run.len);
        if end.1 > REGISTERS {
            break;
        }
        visit(place, run);
    }
    if end == (body.len(), REGISTERS) { Ok(()) } else { Err(SketchError::Damaged) }
}

pub fn locate(body: &[u8], index: usize, check_all: bool) -> Result<Place, SketchError> {
    if !check_all {
        let found = sparse::runs(body).find(|(place, run)| index < place.first + run.len);
        return found.map(|(place, _)| place).ok_or(SketchError::Damaged);
    }
    let mut found = Place::default();
    walk(body, |place, _| found = if place.first <= index { place } else { found })?;
    Ok(found)
}

pub fn merge_sparse(registers: &mut Registers, body: &[u8]) -> Result<(), SketchError> {
    walk(body, |place, run| {
        if run.value != 0 {
            for register in &mut registers.0[place.first..][..run.len] {
                *register = run.value.max(*register);
            }
        }
    })
}

pub fn sparse_histogram(body: &[u8]) -> Result<Histogram, SketchError> {
    let mut histogram = [0; _];
    walk(body, |_, run| histogram[usize::from(run.value)] += run.len as u32)?;
    Ok(histogram)
}
