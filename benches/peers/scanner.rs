//! Finds where a batch of replies ends, and any error in it, without building them.

/// Takes replies in pieces of any size.
#[derive(Default)]
pub struct Scanner {
    /// Values still to come. An aggregate's header adds its elements.
    awaited: usize,
    /// Bytes of a string's payload still to come.
    payload: usize,
    partial_line: Vec<u8>,
}

impl Scanner {
    pub fn expect(&mut self, replies: usize) {
        self.awaited += replies;
    }

    pub fn is_done(&self) -> bool {
        self.awaited == 0 && self.payload == 0
    }

    /// Fails with the text of an error reply, at any depth.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<(), String> {
        loop {
            let skipped = self.payload.min(bytes.len());
            self.payload -= skipped;
            bytes = &bytes[skipped..];
            // Lines are a few bytes long, too short for a vector search to pay.
            let Some(end) = bytes.iter().position(|&byte| byte == b'\n') else {
                self.partial_line.extend_from_slice(bytes);
                return Ok(());
            };
            if self.partial_line.is_empty() {
                self.take_line(&bytes[..end])?;
            } else {
                let line = [&std::mem::take(&mut self.partial_line), &bytes[..end]].concat();
                self.take_line(&line)?;
            }
            bytes = &bytes[end + 1..];
        }
    }

    #[inline(always)]
    fn take_line(&mut self, line: &[u8]) -> Result<(), String> {
        self.awaited = self.awaited.checked_sub(1).ok_or("more replies than requests")?;
        let len =
            |digits: &[u8]| digits.iter().fold(0, |n, digit| n * 10 + usize::from(digit & 15));
        match line {
            [b'+' | b':' | b',' | b'_' | b'#' | b'(', ..] | [b'$' | b'*', b'-', ..] => {}
            [b'$' | b'=', digits @ .., b'\r'] => self.payload = len(digits) + 2,
            [b'*' | b'~', digits @ .., b'\r'] => self.awaited += len(digits),
            [b'%', digits @ .., b'\r'] => self.awaited += 2 * len(digits),
            _ => return Err(String::from_utf8_lossy(line).trim_end().to_owned()),
        }
        Ok(())
    }
}
