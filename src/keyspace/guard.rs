//! Guards over a value being changed in place.
//!
//! Reaching for the value mutably counts as a change, and dropping the guard reports it and
//! removes a collection left empty. A handler that forgets something therefore reports too
//! much, never too little.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::books::What;
use super::slot::{Expiry, Slot};
use super::table::{Content, MAX_INLINE};
use super::value::{Collection, Type, Value};
use crate::config::Events;
use crate::types::string::{Str, StrMut, StrRef};

/// What the two guards share: the slot, and the report to make at the end.
struct Edit<'a> {
    slot: Slot<'a>,
    event: &'static str,
    changed: bool,
    /// The key was created for this edit, and nobody has been told yet.
    is_new: bool,
}

impl Edit<'_> {
    #[inline(always)]
    fn announce_if_new(&mut self) {
        if std::mem::take(&mut self.is_new) {
            self.slot.announce(Events::NEW, "new");
        }
    }

    #[inline(always)]
    fn report(&mut self, what: What, kind: Type) {
        // Whether a bit or a register changed is unpredictable, so nothing branches on that alone.
        let changed = self.changed | self.is_new;
        self.slot.books.writes += u64::from(changed);
        if self.slot.books.recording && changed {
            self.announce_if_new();
            self.slot.books.record(what, self.slot.place.key(), kind.events(), self.event);
        }
    }
}

pub struct Guard<'a, T: Collection> {
    edit: Edit<'a>,
    quiet: bool,
    kind: PhantomData<T>,
}

impl<'a, T: Collection> Guard<'a, T> {
    #[inline(always)]
    pub(super) fn new(slot: Slot<'a>, event: &'static str, is_new: bool) -> Self {
        Guard {
            edit: Edit { slot, event, changed: false, is_new },
            quiet: false,
            kind: PhantomData,
        }
    }

    /// Says whether anything changed after all. Call it after the last mutable use.
    #[inline(always)]
    pub fn changed(&mut self, changed: bool) {
        self.edit.changed = changed;
    }

    /// As [`Guard::changed`], where each of so many elements counts towards the save rules.
    #[inline(always)]
    pub fn changed_items(&mut self, count: usize) {
        self.edit.changed = count > 0;
        self.edit.slot.books.writes += count.saturating_sub(1) as u64;
    }

    /// Replaces the keyspace event; an empty name publishes none.
    pub fn set_event(&mut self, event: &'static str) {
        self.edit.event = event;
    }

    /// Publishes an event now, ahead of the guard's own.
    pub fn announce(&mut self, event: &'static str) {
        self.edit.announce_if_new();
        self.edit.slot.announce(T::TYPE.events(), event);
    }

    /// Keeps the change from WATCH, waiters and clients' caches. It is still logged.
    pub fn quiet(&mut self) {
        self.quiet = true;
    }
}

impl<T: Collection> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.edit.slot.entry().and_then(|entry| T::of(entry.stored()?)).expect("checked on opening")
    }
}

impl<T: Collection> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        self.edit.changed = true;
        let content = self.edit.slot.place.content_mut();
        content.and_then(|content| T::of_mut(content.err()?)).expect("checked on opening")
    }
}

impl<T: Collection> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        let is_vacant = self.is_vacant();
        let edit = &mut self.edit;
        if is_vacant && edit.is_new {
            return edit.slot.discard();
        }
        edit.report(if self.quiet { What::WrittenQuietly } else { What::Written }, T::TYPE);
        if is_vacant {
            edit.slot.remove("del");
            edit.slot.books.writes -= u64::from(edit.changed);
        } else if T::TYPE == Type::Hash {
            edit.slot.note_field_deadlines();
        }
    }
}

/// A string being changed. It moves between its entry and the heap as its length requires.
pub struct StringGuard<'a>(Edit<'a>);

impl<'a> StringGuard<'a> {
    #[inline(always)]
    pub(super) fn new(slot: Slot<'a>, event: &'static str) -> Self {
        StringGuard(Edit { slot, event, changed: false, is_new: false })
    }

    /// `None` while the key is missing.
    #[inline(always)]
    pub fn view(&self) -> Option<StrRef<'_>> {
        self.0.slot.string().expect("checked on opening")
    }

    /// The string to change, padded with zeros to at least `min_len` bytes.
    #[inline(always)]
    pub fn grow(&mut self, min_len: usize) -> StrMut<'_> {
        if self.view().is_none_or(|string| string.len() < min_len) {
            self.make_room(min_len);
        }
        match self.content() {
            Ok(bytes) => StrMut::Flat(bytes),
            Err(string) => string.grow(min_len),
        }
    }

    /// The string to change, cut or padded to exactly `len` contiguous bytes. For short strings.
    #[inline(always)]
    pub fn resize_flat(&mut self, len: usize) -> &mut [u8] {
        if self.view().is_none_or(|string| string.len() != len) {
            self.make_room(len);
        }
        self.content().unwrap_or_else(|string| string.resize_flat(len))
    }

    /// Says whether anything changed after all. Call it after the last mutable use.
    #[inline(always)]
    pub fn changed(&mut self, changed: bool) {
        self.0.changed = changed;
    }

    /// Replaces the keyspace event; an empty name publishes none.
    pub fn set_event(&mut self, event: &'static str) {
        self.0.event = event;
    }

    #[inline(always)]
    fn content(&mut self) -> Result<&mut [u8], &mut Str> {
        self.0.changed = true;
        match self.0.slot.place.content_mut() {
            Some(Ok(bytes)) => Ok(bytes),
            Some(Err(Value::Str(string))) => Err(string),
            _ => unreachable!("the key holds a string by now"),
        }
    }

    /// Gives a missing or inline string the length `len`, or moves it to the heap, where it can
    /// be given that length.
    #[inline(always)]
    fn make_room(&mut self, len: usize) {
        let is_on_heap = self.0.slot.entry().is_some_and(|entry| entry.stored().is_some());
        if !is_on_heap && !self.0.slot.place.resize_in_place(len) {
            self.rebuild(len);
        }
    }

    fn rebuild(&mut self, len: usize) {
        self.0.is_new |= !self.0.slot.exists();
        let old = self.view().map(StrRef::to_bytes).unwrap_or_default();
        let mut bytes = [0; MAX_INLINE];
        bytes[..old.len()].copy_from_slice(&old);
        let content = match bytes.get(..len) {
            Some(bytes) => Content::Inline { bytes, edited: true },
            None => Content::Value(Str::from_bytes(&old).into()),
        };
        self.0.slot.put(content, Expiry::Keep);
    }
}

impl Drop for StringGuard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.report(What::Written, Type::Str);
    }
}
