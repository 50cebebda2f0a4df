//! Strings in the keyspace, as sketches.

use std::borrow::Cow;

use crate::commands::{Error, Result};
use crate::keyspace::StringGuard;
use crate::types::hll::{self, Buffer, SketchError};
use crate::types::string::StrRef;

impl From<SketchError> for Error {
    fn from(error: SketchError) -> Error {
        Error::new(match error {
            SketchError::NotASketch => "WRONGTYPE Key is not a valid HyperLogLog string value.",
            SketchError::Damaged => "INVALIDOBJ Corrupted HLL object detected",
        })
    }
}

/// The string in one piece. One that is not stored so may be 512 MB of zeros, and is put together
/// only if its header and length are a sketch's.
#[inline]
pub fn sketch_bytes(string: StrRef<'_>) -> Result<Cow<'_, [u8]>> {
    if let Some(bytes) = string.as_flat() {
        return Ok(bytes.into());
    }
    let mut head = Vec::new();
    string.append_to(0..string.len().min(hll::HEADER_LEN), &mut head);
    hll::check_header(&head, string.len())?;
    Ok(string.to_bytes())
}

/// A key opened to change its sketch. A missing key reads as an empty sketch.
pub struct Editor<'a, 'key> {
    guard: &'a mut StringGuard<'key>,
    /// The bytes, while the key does not hold them in one piece. The first change stores them.
    unstored: Option<Cow<'static, [u8]>>,
}

impl<'a, 'key> Editor<'a, 'key> {
    #[inline(always)]
    pub fn open(guard: &'a mut StringGuard<'key>) -> Result<Self> {
        let unstored = match guard.view().map(sketch_bytes).transpose()? {
            None => Some(Cow::Borrowed(hll::EMPTY)),
            Some(Cow::Owned(bytes)) => Some(Cow::Owned(bytes)),
            Some(Cow::Borrowed(_)) => None,
        };
        Ok(Editor { guard, unstored })
    }

    #[inline(always)]
    pub fn exists(&self) -> bool {
        !matches!(self.unstored, Some(Cow::Borrowed(_)))
    }

    /// Says whether the key was missing.
    #[inline(always)]
    pub fn create_if_missing(&mut self) -> bool {
        let missing = !self.exists();
        if missing {
            self.store();
        }
        missing
    }

    #[cold]
    fn store(&mut self) {
        if let Some(bytes) = self.unstored.take() {
            self.guard.resize_flat(bytes.len()).copy_from_slice(&bytes);
        }
    }
}

impl Buffer for Editor<'_, '_> {
    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        let stored = || self.guard.view()?.as_flat();
        self.unstored.as_deref().or_else(stored).expect("the key holds a flat string")
    }

    #[inline]
    fn resize(&mut self, len: usize) -> &mut [u8] {
        if self.unstored.is_some() {
            self.store();
        }
        self.guard.resize_flat(len)
    }
}
