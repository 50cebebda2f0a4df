//! The latest bytes of the replication stream. There is one copy, however many replicas read it.
//!
//! An *offset* counts the bytes of the stream before a point.

use std::collections::VecDeque;

const BLOCK_BYTES: usize = 16 * 1024;

#[derive(Default)]
pub struct Backlog {
    /// All but the last are full.
    blocks: VecDeque<Vec<u8>>,
    start: u64,
    end: u64,
}

impl Backlog {
    pub fn at(offset: u64) -> Backlog {
        Backlog { blocks: VecDeque::new(), start: offset, end: offset }
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    #[inline]
    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn len(&self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline]
    pub fn append(&mut self, mut bytes: &[u8]) {
        self.end += bytes.len() as u64;
        while !bytes.is_empty() {
            match self.blocks.back_mut().filter(|block| block.len() < BLOCK_BYTES) {
                Some(block) => {
                    let (now, later) = bytes.split_at(bytes.len().min(BLOCK_BYTES - block.len()));
                    block.extend_from_slice(now);
                    bytes = later;
                }
                None => self.blocks.push_back(Vec::with_capacity(BLOCK_BYTES)),
            }
        }
    }

    /// Some of the bytes from `offset` on; none only at the end.
    pub fn read(&self, offset: u64) -> &[u8] {
        let at = offset.checked_sub(self.start).expect("a reader's place is kept") as usize;
        self.blocks.get(at / BLOCK_BYTES).map_or(&[], |block| &block[at % BLOCK_BYTES..])
    }

    /// Frees the blocks that end at or before `offset`.
    pub fn forget_before(&mut self, offset: u64) {
        while self.start + BLOCK_BYTES as u64 <= offset {
            self.blocks.pop_front();
            self.start += BLOCK_BYTES as u64;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_back_what_it_took_from_any_offset_that_it_kept() {
        let (mut rng, first) = (fastrand::Rng::with_seed(1), 1000);
        let (mut backlog, mut model) = (Backlog::at(first), Vec::new());
        for _ in 0..200 {
            let mut bytes = vec![0; [0, 1, BLOCK_BYTES, rng.usize(..40_000)][rng.usize(..4)]];
            rng.fill(&mut bytes);
            backlog.append(&bytes);
            model.extend(bytes);
            let from = rng.u64(backlog.start()..=backlog.end());
            backlog.forget_before(from);
            assert!(from - backlog.start() < BLOCK_BYTES as u64);
            let mut read = Vec::new();
            while let bytes @ [_, ..] = backlog.read(from + read.len() as u64) {
                read.extend_from_slice(bytes);
            }
            assert_eq!(read, model[(from - first) as usize..]);
        }
    }
}
