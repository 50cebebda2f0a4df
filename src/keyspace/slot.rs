//! A key opened for writing. Every change to a key passes through here, so this is where it is
//! counted, recorded and announced.

use super::books::{Books, What};
use super::expiry::FieldDeadlines;
use super::guard::{Guard, StringGuard};
use super::table::{Content, Entry, MAX_INLINE, Place};
use super::value::{Collection, Type, Value, ValueRef, WrongType};
use crate::config::Events;
use crate::types::string::{Str, StrRef};

/// The deadline that a key has after its value is replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expiry {
    Never,
    Keep,
    AtMs(i64),
}

/// A value taken from under one key, to go under another.
pub struct Parcel {
    value: Value,
    /// The string was inline, and unedited.
    was_embedded: bool,
    deadline_ms: Option<i64>,
    usage: Option<u32>,
}

impl Parcel {
    pub fn copy_of(entry: Entry) -> Parcel {
        let value = match entry.value() {
            ValueRef::Str(StrRef::Flat(bytes)) => Str::from_bytes(bytes).into(),
            _ => entry.stored().expect("only a flat string can be inline").clone(),
        };
        let was_embedded = entry.stored().is_none() && !entry.is_edited();
        Parcel { value, was_embedded, deadline_ms: entry.deadline_ms(), usage: None }
    }
}

pub struct Slot<'a> {
    pub(super) place: Place<'a>,
    pub(super) books: &'a mut Books,
    pub(super) field_deadlines: &'a mut FieldDeadlines,
}

impl<'a> Slot<'a> {
    #[inline(always)]
    pub fn entry(&self) -> Option<Entry<'_>> {
        self.place.entry()
    }

    #[inline(always)]
    pub fn exists(&self) -> bool {
        self.entry().is_some()
    }

    #[inline(always)]
    pub fn deadline_ms(&self) -> Option<i64> {
        self.entry()?.deadline_ms()
    }

    #[inline(always)]
    pub fn string(&self) -> Result<Option<StrRef<'_>>, WrongType> {
        self.entry().map(super::as_string).transpose()
    }

    /// Replaces whatever the key holds with a string.
    #[inline(always)]
    pub fn set_string(&mut self, bytes: &[u8], expiry: Expiry, event: &'static str) {
        let content = match bytes.len() {
            ..=MAX_INLINE => Content::Inline { bytes, edited: false },
            len => Content::Value(Str::in_place_of(self.recycle_string(len), bytes).into()),
        };
        self.replace(content, expiry, Events::STRING, event);
    }

    /// Replaces whatever the key holds, or removes the key if `value` is vacant. The event is of
    /// the value's own class.
    pub fn set(&mut self, value: impl Into<Value>, expiry: Expiry, event: &'static str) {
        let value = value.into();
        let class = value.view().kind().events();
        self.set_value(value, true, expiry, class, event);
    }

    fn set_value(
        &mut self,
        value: Value,
        edited: bool,
        expiry: Expiry,
        class: Events,
        event: &'static str,
    ) {
        match value.view() {
            _ if value.is_vacant() => _ = self.remove("del"),
            ValueRef::Str(string) if string.len() <= MAX_INLINE => {
                self.replace(
                    Content::Inline { bytes: &string.to_bytes(), edited },
                    expiry,
                    class,
                    event,
                );
            }
            _ => {
                self.replace(Content::Value(value), expiry, class, event);
                self.note_field_deadlines();
            }
        }
    }

    #[inline(always)]
    fn replace(&mut self, content: Content, expiry: Expiry, class: Events, event: &'static str) {
        if !self.exists() {
            self.announce(Events::NEW, "new");
        }
        self.put(content, expiry);
        self.books.wrote(What::Written, self.place.key(), class, event);
    }

    /// Stores `content` and tells nobody.
    #[inline(always)]
    pub(super) fn put(&mut self, content: Content, expiry: Expiry) {
        let deadline_ms = match expiry {
            Expiry::Never => None,
            Expiry::Keep => self.deadline_ms(),
            Expiry::AtMs(deadline_ms) => Some(deadline_ms),
        };
        let usage = self
            .entry()
            .map_or_else(|| self.books.usage.of_new_key(self.place.key()), Entry::usage);
        let old = self.place.put(content, deadline_ms, usage);
        self.field_deadlines.forget(self.place.key(), &old);
        self.books.reaper.discard(old);
    }

    #[inline]
    pub(super) fn note_field_deadlines(&mut self) {
        if let Some(value) = self.place.entry().and_then(Entry::stored) {
            self.field_deadlines.note(self.place.key(), value);
        }
    }

    /// Removes the key, and says whether it was there.
    pub fn remove(&mut self, event: &'static str) -> bool {
        let existed = self.exists();
        if existed {
            self.discard();
            self.books.wrote(What::Written, self.place.key(), Events::GENERIC, event);
        }
        existed
    }

    /// Removes the key and tells nobody.
    pub(super) fn discard(&mut self) {
        let old = self.place.remove();
        self.field_deadlines.forget(self.place.key(), &old);
        self.books.reaper.discard(old);
    }

    /// Removes the key on the keyspace's own account.
    #[cold]
    pub(super) fn drop_key(&mut self, class: Events, event: &'static str) {
        self.discard();
        self.books.record(What::Removed, self.place.key(), class, event);
    }

    #[cold]
    pub(super) fn drop_expired_key(&mut self) {
        self.books.stats.expired_keys += 1;
        self.drop_key(Events::EXPIRED, "expired");
    }

    /// Sets or clears the deadline of a key that exists.
    pub fn set_deadline(&mut self, deadline_ms: Option<i64>) {
        self.place.set_deadline(deadline_ms);
        let event = if deadline_ms.is_some() { "expire" } else { "persist" };
        self.books.wrote(What::Written, self.place.key(), Events::GENERIC, event);
    }

    /// Removes the key and keeps what it held.
    pub fn take(&mut self, event: &'static str) -> Option<Parcel> {
        let entry = self.entry()?;
        let (deadline_ms, usage) = (entry.deadline_ms(), Some(entry.usage()));
        let inline = entry.stored().is_none().then(|| Parcel::copy_of(entry));
        let stored = self.place.remove();
        self.field_deadlines.forget(self.place.key(), &stored);
        self.books.wrote(What::Written, self.place.key(), Events::GENERIC, event);
        // A move counts once, when it arrives.
        self.books.writes -= 1;
        let parcel = stored.map(|value| Parcel { value, was_embedded: false, deadline_ms, usage });
        parcel.or(inline.map(|parcel| Parcel { usage, ..parcel }))
    }

    /// Replaces whatever the key holds with what another key held.
    pub fn receive(&mut self, parcel: Parcel, event: &'static str) {
        self.discard();
        let expiry = parcel.deadline_ms.map_or(Expiry::Never, Expiry::AtMs);
        self.set_value(parcel.value, !parcel.was_embedded, expiry, Events::GENERIC, event);
        if let Some((entry, usage)) = self.entry().zip(parcel.usage) {
            entry.set_usage(usage);
        }
    }

    /// Takes the key's heap string, to reuse its memory for one of `len` bytes. One far longer is
    /// left for the reaper. The key then holds an empty string and nobody is told, so a new value
    /// must follow.
    pub fn recycle_string(&mut self, len: usize) -> Option<Str> {
        match self.place.content_mut() {
            Some(Err(Value::Str(string))) if string.view().len() / 2 <= len => {
                Some(std::mem::take(string))
            }
            _ => None,
        }
    }

    /// Replaces whatever the key holds with a value that was serialized.
    pub fn restore(&mut self, value: Value, expiry: Expiry) {
        self.discard();
        self.set_value(value, false, expiry, Events::GENERIC, "restore");
    }

    /// Backdates the key's last use or, under an LFU policy, sets its use counter.
    pub fn set_usage(&mut self, idle_seconds: Option<u64>, count: Option<u8>) {
        let usage = &self.books.usage;
        let bits = if usage.counts_uses {
            count.map(|count| usage.with_count(count))
        } else {
            idle_seconds.map(|s| usage.idle_for(s))
        };
        if let Some((entry, bits)) = self.entry().zip(bits) {
            entry.set_usage(bits);
        }
    }

    /// Publishes a further keyspace event about this key.
    #[inline(always)]
    pub fn announce(&mut self, class: Events, event: &'static str) {
        self.books.announce(self.place.key(), class, event);
    }

    /// Opens the key's collection for changes, if the key exists.
    #[inline(always)]
    pub fn write<T: Collection>(
        self,
        event: &'static str,
    ) -> Result<Option<Guard<'a, T>>, WrongType> {
        let Some(entry) = self.entry() else { return Ok(None) };
        super::as_collection::<T>(entry)?;
        Ok(Some(Guard::new(self, event, false)))
    }

    /// Opens the key's collection for changes, first storing what `create` makes if need be.
    #[inline(always)]
    pub fn write_or<T: Collection>(
        mut self,
        event: &'static str,
        create: impl FnOnce() -> T,
    ) -> Result<Guard<'a, T>, WrongType> {
        let is_new = self.entry().map(super::as_collection::<T>).transpose()?.is_none();
        if is_new {
            self.put(Content::Value(create().into()), Expiry::Never);
        }
        Ok(Guard::new(self, event, is_new))
    }

    /// Opens the key's string for changes. A missing key is created by the first of them.
    #[inline(always)]
    pub fn write_string(self, event: &'static str) -> Result<StringGuard<'a>, WrongType> {
        match self.entry() {
            Some(entry) if entry.value().kind() != Type::Str => Err(WrongType),
            _ => Ok(StringGuard::new(self, event)),
        }
    }
}
