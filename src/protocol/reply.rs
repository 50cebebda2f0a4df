//! The reply writer. Callers say what a reply means; only this file knows how RESP2 and RESP3
//! spell it.

use std::io::IoSlice;
use std::ops::Range;

use bytes::Buf;

use super::loans::Loans;
use crate::base::number::DoubleText;
use crate::base::short::append;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Resp2 = 2,
    Resp3 = 3,
}

/// The place of an aggregate's header, to be written once its length is known.
#[must_use]
pub struct Deferred(usize);

#[derive(Default)]
pub struct Reply {
    bytes: Vec<u8>,
    pub protocol: Protocol,
    /// Whether a socket reads this, and not only [`Reply::as_bytes`], which leaves loans out.
    pub takes_loans: bool,
    loans: Loans,
}

const CRLF: &[u8] = b"\r\n";

/// Appends a line of `kind` and `number`, and then a body and its ending.
#[inline(always)]
fn frame(out: &mut Vec<u8>, kind: u8, number: i64, body: &[u8], ending: &[u8]) {
    let (tens, ones) = (b'0' + number as u8 / 10, b'0' + number as u8 % 10);
    match number {
        0..10 => append(out, [&[kind, ones, b'\r', b'\n'], body, ending]),
        10..100 => append(out, [&[kind, tens, ones, b'\r'], b"\n", body, ending]),
        _ => long_frame(out, kind, number, body, ending),
    }
}

fn long_frame(out: &mut Vec<u8>, kind: u8, number: i64, body: &[u8], ending: &[u8]) {
    line(out, kind, itoa::Buffer::new().format(number).as_bytes());
    append(out, [body, ending]);
}

#[inline(always)]
fn header(out: &mut Vec<u8>, kind: u8, number: i64) {
    frame(out, kind, number, b"", b"");
}

#[inline(always)]
fn line(out: &mut Vec<u8>, kind: u8, text: &[u8]) {
    append(out, [&[kind], text, CRLF]);
}

#[inline]
fn bulk(out: &mut Vec<u8>, bytes: &[u8]) {
    frame(out, b'$', bytes.len() as i64, bytes, CRLF);
}

/// Appends a command as a client sends it, which is also how the log and replicas take it.
#[inline]
pub fn encode_command(out: &mut Vec<u8>, words: &[impl AsRef<[u8]>]) {
    header(out, b'*', words.len() as i64);
    words.iter().for_each(|word| bulk(out, word.as_ref()));
}

impl Reply {
    #[inline]
    pub fn is_resp3(&self) -> bool {
        self.protocol == Protocol::Resp3
    }

    #[inline]
    fn choose<T>(&self, resp2: T, resp3: T) -> T {
        if self.is_resp3() { resp3 } else { resp2 }
    }

    #[inline]
    pub fn ok(&mut self) {
        self.bytes.extend_from_slice(b"+OK\r\n");
    }

    /// A status line. Users' bytes belong in [`Reply::bulk`].
    #[inline]
    pub fn status(&mut self, text: impl AsRef<[u8]>) {
        self.one_line(b'+', text.as_ref());
    }

    /// An error line, which starts with its code.
    pub fn error(&mut self, text: &[u8]) {
        self.one_line(b'-', text);
    }

    #[inline]
    fn one_line(&mut self, kind: u8, text: &[u8]) {
        self.bytes.push(kind);
        self.rest_of_line(text);
    }

    /// Line breaks become spaces, so that no text can end the line and forge another reply.
    #[inline]
    fn rest_of_line(&mut self, text: &[u8]) {
        self.bytes.extend(text.iter().map(|&b| if b == b'\r' || b == b'\n' { b' ' } else { b }));
        self.bytes.extend_from_slice(b"\r\n");
    }

    #[inline]
    pub fn int(&mut self, number: i64) {
        header(&mut self.bytes, b':', number);
    }

    /// A length, a count or a rank.
    #[inline]
    pub fn count(&mut self, count: usize) {
        self.int(count as i64);
    }

    /// 1 or 0 in both protocols, which is how most commands say yes or no.
    #[inline]
    pub fn flag(&mut self, yes: bool) {
        self.int(yes.into());
    }

    /// A true boolean in RESP3; 1 or 0 in RESP2.
    pub fn boolean(&mut self, yes: bool) {
        match self.protocol {
            Protocol::Resp2 => self.flag(yes),
            Protocol::Resp3 => line(&mut self.bytes, b'#', if yes { b"t" } else { b"f" }),
        }
    }

    #[inline]
    pub fn bulk(&mut self, bytes: impl AsRef<[u8]>) {
        bulk(&mut self.bytes, bytes.as_ref());
    }

    /// An integer as a bulk string.
    #[inline]
    pub fn bulk_int(&mut self, number: impl itoa::Integer) {
        self.bulk(itoa::Buffer::new().format(number));
    }

    /// A bulk string of `len` bytes that `append` adds to the buffer, in as many pieces as it likes.
    #[inline]
    pub fn bulk_with(&mut self, len: usize, append: impl FnOnce(&mut Vec<u8>)) {
        self.bytes.reserve(len + 32);
        header(&mut self.bytes, b'$', len as i64);
        let end = self.bytes.len() + len;
        append(&mut self.bytes);
        assert_eq!(self.bytes.len(), end, "a bulk string must have its declared length");
        self.bytes.extend_from_slice(b"\r\n");
    }

    /// A bulk string that is read only as it is sent. The writer must take loans.
    pub fn bulk_lent(&mut self, body: impl Buf + 'static) {
        assert!(self.takes_loans && body.has_remaining(), "a loan has bytes and a socket to go to");
        header(&mut self.bytes, b'$', body.remaining() as i64);
        self.loans.push(self.bytes.len(), Box::new(body));
        self.bytes.extend_from_slice(CRLF);
    }

    #[inline]
    pub fn bulk_or_null(&mut self, bytes: Option<impl AsRef<[u8]>>) {
        match bytes {
            Some(bytes) => self.bulk(bytes),
            None => self.null(),
        }
    }

    /// An array of bulk strings.
    pub fn bulks(
        &mut self,
        items: impl IntoIterator<Item: AsRef<[u8]>, IntoIter: ExactSizeIterator>,
    ) {
        let items = items.into_iter();
        self.array(items.len());
        items.for_each(|item| self.bulk(item));
    }

    #[inline]
    pub fn double(&mut self, number: f64) {
        self.double_text(DoubleText::default().format(number));
    }

    /// A double that the caller has spelled.
    #[inline]
    pub fn double_text(&mut self, text: &[u8]) {
        match self.protocol {
            Protocol::Resp2 => self.bulk(text),
            Protocol::Resp3 => line(&mut self.bytes, b',', text),
        }
    }

    /// An integer of any size. Line breaks become spaces in both protocols.
    pub fn big_number(&mut self, digits: &[u8]) {
        if !self.is_resp3() {
            header(&mut self.bytes, b'$', digits.len() as i64);
        }
        self.bytes.extend(self.choose(None, Some(b'(')));
        self.rest_of_line(digits);
    }

    /// Text for people, which a RESP3 client prints without quoting.
    pub fn text(&mut self, text: impl AsRef<[u8]>) {
        self.verbatim(b"txt", text.as_ref());
    }

    pub fn verbatim(&mut self, format: &[u8; 3], text: &[u8]) {
        if !self.is_resp3() {
            return self.bulk(text);
        }
        header(&mut self.bytes, b'=', text.len() as i64 + 4);
        self.bytes.extend_from_slice(format);
        line(&mut self.bytes, b':', text);
    }

    /// A missing string.
    #[inline]
    pub fn null(&mut self) {
        self.bytes.extend_from_slice(self.choose(&b"$-1\r\n"[..], b"_\r\n"));
    }

    /// A missing array.
    #[inline]
    pub fn null_array(&mut self) {
        self.bytes.extend_from_slice(self.choose(&b"*-1\r\n"[..], b"_\r\n"));
    }

    #[inline]
    pub fn array(&mut self, len: usize) {
        header(&mut self.bytes, b'*', len as i64);
    }

    /// A map; in RESP2, a flat array of twice the length.
    #[inline]
    pub fn map(&mut self, pairs: usize) {
        let (kind, len) = self.choose((b'*', pairs * 2), (b'%', pairs));
        header(&mut self.bytes, kind, len as i64);
    }

    #[inline]
    pub fn set(&mut self, len: usize) {
        let kind = self.choose(b'*', b'~');
        header(&mut self.bytes, kind, len as i64);
    }

    /// A message that answers no request.
    #[inline]
    pub fn push(&mut self, len: usize) {
        let kind = self.choose(b'*', b'>');
        header(&mut self.bytes, kind, len as i64);
    }

    /// A list of pairs, each opened with [`Reply::pair`]: nested in RESP3, flat in RESP2.
    #[inline]
    pub fn pairs(&mut self, pairs: usize) {
        self.array(self.choose(pairs * 2, pairs));
    }

    #[inline]
    pub fn pair(&mut self) {
        if self.is_resp3() {
            self.array(2);
        }
    }

    /// Leaves the header of an aggregate for later. Inner ones are resolved before outer ones.
    #[inline]
    pub fn defer(&mut self) -> Deferred {
        Deferred(self.bytes.len())
    }

    /// Puts what `write_header` writes in the deferred place: `|reply| reply.array(n)`.
    pub fn resolve(&mut self, place: Deferred, write_header: impl FnOnce(&mut Reply)) {
        self.replace(place.0..place.0, write_header);
    }

    /// Puts what `write` writes in the place of some whole replies.
    pub fn replace(&mut self, range: Range<usize>, write: impl FnOnce(&mut Reply)) {
        let end = self.bytes.len();
        write(self);
        let added = self.bytes.len() - end;
        self.bytes[range.end..].rotate_right(added);
        self.loans.splice(range.start, range.len(), added);
        self.bytes.drain(range);
    }

    /// Appends replies that another writer has encoded in the same protocol.
    #[inline]
    pub fn raw(&mut self, encoded: &[u8]) {
        self.bytes.extend_from_slice(encoded);
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    /// Takes back everything written since the writer had this length.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.loans.splice(len, self.bytes.len().saturating_sub(len), 0);
        self.bytes.truncate(len);
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The bytes of loans, which [`Reply::len`] leaves out.
    #[inline]
    pub fn lent_bytes(&self) -> usize {
        self.loans.unsent_bytes()
    }

    #[inline]
    pub fn len_with_loans(&self) -> usize {
        self.len() + self.lent_bytes()
    }

    /// Lists what follows the first `sent` bytes, loans included, and says how many slices it took.
    pub fn gather<'a>(&'a self, sent: usize, slices: &mut [IoSlice<'a>]) -> usize {
        self.loans.gather(&self.bytes, sent, slices)
    }

    /// Notes that `count` more bytes have gone out, and returns the new `sent`.
    #[inline]
    pub fn advance(&mut self, sent: usize, count: usize) -> usize {
        self.loans.advance(sent, count)
    }

    /// Forgets bytes that have gone out.
    #[inline]
    pub fn discard(&mut self, sent: usize) {
        self.loans.rebase(sent);
        self.bytes.drain(..sent);
    }

    /// The buffer, to be appended to or resized.
    #[inline]
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }
}
