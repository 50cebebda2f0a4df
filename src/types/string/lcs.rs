//! The longest common subsequence of two strings.
//!
//! The textbook table has a number for each pair of prefixes. Along a row the numbers rise by 0
//! or 1, so a row is kept as one bit a cell, clear where it rises, and the next row follows from
//! it 64 cells at a time by an addition (Crochemore, Iliopoulos, Pinzon and Reid, 2001).

/// A stretch that the subsequence takes from both strings without a gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Match {
    pub left_start: usize,
    pub right_start: usize,
    pub len: usize,
}

/// Calls `visit` with the row for each prefix of `left` but the empty one, and returns the last.
fn rows(left: &[u8], right: &[u8], mut visit: impl FnMut(&[u64])) -> Vec<u64> {
    let words = right.len().div_ceil(64);
    // Only bytes of `left` get a mask of their places in `right`, so masks never outweigh rows.
    // The other bytes share mask 0, which is never read.
    let (mut mask_of, mut masks_used) = ([0u16; 256], 1);
    for &byte in left {
        if mask_of[usize::from(byte)] == 0 {
            mask_of[usize::from(byte)] = masks_used;
            masks_used += 1;
        }
    }
    let mask_start = |byte: u8| usize::from(mask_of[usize::from(byte)]) * words;
    let mut masks = vec![0u64; usize::from(masks_used) * words];
    for (column, &byte) in right.iter().enumerate() {
        masks[mask_start(byte) + column / 64] |= 1 << (column % 64);
    }
    let mut row = vec![u64::MAX; words];
    for &byte in left {
        let mut carry = false;
        for (word, mask) in row.iter_mut().zip(&masks[mask_start(byte)..]) {
            let sum;
            (sum, carry) = word.carrying_add(*word & mask, carry);
            *word = sum | (*word & !mask);
        }
        visit(&row);
    }
    row
}

pub fn length(left: &[u8], right: &[u8]) -> usize {
    rows(left, right, |_| {}).iter().map(|word| word.count_zeros() as usize).sum()
}

/// The subsequence that Redis would pick, last stretch first. It takes a bit of memory for each
/// pair of bytes.
pub fn matches(left: &[u8], right: &[u8]) -> Vec<Match> {
    let words = right.len().div_ceil(64);
    let mut table = Vec::with_capacity(words * left.len());
    rows(left, right, |row| table.extend_from_slice(row));
    let mut found: Vec<Match> = Vec::new();
    let (mut left_end, mut right_end) = (left.len(), right.len());
    while left_end > 0 && right_end > 0 {
        let (row, column) = (left_end - 1, right_end - 1);
        if left[row] == right[column] {
            let mut stretch = Match { left_start: row, right_start: column, len: 1 };
            let adjoins =
                |later: &mut Match| (later.left_start, later.right_start) == (left_end, right_end);
            stretch.len += found.pop_if(adjoins).map_or(0, |later| later.len);
            found.push(stretch);
            (left_end, right_end) = (row, column);
        } else if table[row * words + column / 64] & (1 << (column % 64)) == 0 {
            left_end = row;
        } else {
            right_end = column;
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_textbook_table() {
        for seed in 0..100 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let [left, right] = [(); 2].map(|()| {
                let last = [1, 3, 255][seed as usize % 3];
                (0..rng.usize(..200)).map(|_| rng.u8(..=last)).collect::<Vec<_>>()
            });
            let mut table = vec![vec![0; right.len() + 1]; left.len() + 1];
            for (i, a) in left.iter().enumerate() {
                for (j, b) in right.iter().enumerate() {
                    let skipping = table[i][j + 1].max(table[i + 1][j]);
                    table[i + 1][j + 1] = if a == b { table[i][j] + 1 } else { skipping };
                }
            }
            let (expected, found) = (table[left.len()][right.len()], matches(&left, &right));
            assert_eq!(length(&left, &right), expected, "seed {seed}");
            assert_eq!(
                found.iter().map(|stretch| stretch.len).sum::<usize>(),
                expected,
                "seed {seed}"
            );
            let mut ends = (left.len(), right.len());
            for Match { left_start, right_start, len } in found {
                assert_eq!(
                    left[left_start..ends.0][..len],
                    right[right_start..ends.1][..len],
                    "seed {seed}"
                );
                ends = (left_start, right_start);
            }
        }
    }
}
