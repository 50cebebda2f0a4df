//! Long bodies that go to the socket from where they are stored, and not through a reply's buffer.

use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::Buf;

struct Loan {
    /// The place in the buffer where the body belongs.
    at: usize,
    body: Box<dyn Buf>,
}

/// In the order of their places.
#[derive(Default)]
pub struct Loans {
    queue: VecDeque<Loan>,
    unsent_bytes: usize,
}

impl Loans {
    #[inline]
    pub fn unsent_bytes(&self) -> usize {
        self.unsent_bytes
    }

    pub fn push(&mut self, at: usize, body: Box<dyn Buf>) {
        self.unsent_bytes += body.remaining();
        self.queue.push_back(Loan { at, body });
    }

    /// Follows the buffer when the `removed` bytes from `start` give way to `added` others.
    #[inline]
    pub fn splice(&mut self, start: usize, removed: usize, added: usize) {
        if self.queue.back().is_some_and(|last| last.at > start) {
            for mut loan in self.queue.split_off(self.queue.partition_point(|it| it.at <= start)) {
                if loan.at < start + removed {
                    self.unsent_bytes -= loan.body.remaining();
                } else {
                    loan.at = loan.at - removed + added;
                    self.queue.push_back(loan);
                }
            }
        }
    }

    /// Follows the buffer when its first `sent` bytes are removed.
    #[inline]
    pub fn rebase(&mut self, sent: usize) {
        self.queue.iter_mut().for_each(|loan| loan.at -= sent);
    }

    /// Lists what follows the first `sent` bytes of `buffer`, and says how many slices that took.
    pub fn gather<'a>(
        &'a self,
        buffer: &'a [u8],
        mut sent: usize,
        slices: &mut [IoSlice<'a>],
    ) -> usize {
        let (mut loans, mut used) = (self.queue.iter(), 0);
        while used < slices.len() {
            let loan = loans.next();
            let end = loan.map_or(buffer.len(), |loan| loan.at);
            slices[used] = IoSlice::new(&buffer[std::mem::replace(&mut sent, end)..end]);
            used += 1;
            let Some(Loan { body, .. }) = loan else { break };
            let count = body.chunks_vectored(&mut slices[used..]);
            let listed: usize = slices[used..][..count].iter().map(|slice| slice.len()).sum();
            used += count;
            if listed < body.remaining() {
                break;
            }
        }
        used
    }

    /// Moves past `count` bytes of what [`Loans::gather`] listed, and returns the new `sent`.
    #[inline]
    pub fn advance(&mut self, mut sent: usize, mut count: usize) -> usize {
        while let Some(loan) = self.queue.front_mut()
            && sent + count > loan.at
        {
            count -= loan.at - std::mem::replace(&mut sent, loan.at);
            let taken = count.min(loan.body.remaining());
            loan.body.advance(taken);
            (count, self.unsent_bytes) = (count - taken, self.unsent_bytes - taken);
            if !loan.body.has_remaining() {
                self.queue.pop_front();
            }
        }
        sent + count
    }
}
