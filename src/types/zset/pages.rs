//! A table of values by small stable numbers, in pages that clones share until they write.

use std::ops::{Index, IndexMut};

use triomphe::Arc;

const PAGE_SLOTS: usize = 128;

#[derive(Clone)]
pub struct Pages<T> {
    pages: Vec<Arc<Vec<Option<T>>>>,
    vacant: Vec<u32>,
    len: usize,
}

impl<T: Clone> Pages<T> {
    pub fn new() -> Self {
        Pages { pages: Vec::new(), vacant: Vec::new(), len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The most values that it has held, for all of which it keeps room.
    pub fn slots(&self) -> usize {
        self.len + self.vacant.len()
    }

    /// The table's own bytes, without what the values point to.
    pub fn heap_bytes(&self) -> usize {
        self.slots() * size_of::<Option<T>>()
            + self.vacant.capacity() * size_of::<u32>()
            + self.pages.len() * size_of::<(usize, usize, Vec<T>)>()
    }

    pub fn insert(&mut self, value: T) -> u32 {
        let id = self.vacant.pop().unwrap_or_else(|| {
            if self.len.is_multiple_of(PAGE_SLOTS) {
                self.pages.push(Arc::default());
            }
            Arc::make_mut(&mut self.pages[self.len / PAGE_SLOTS]).push(None);
            self.len.try_into().expect("a table has fewer than 2^32 values")
        });
        *self.slot_mut(id) = Some(value);
        self.len += 1;
        id
    }

    pub fn remove(&mut self, id: u32) -> T {
        self.len -= 1;
        self.vacant.push(id);
        self.slot_mut(id).take().expect("a removed id is in use")
    }

    #[inline]
    fn slot_mut(&mut self, id: u32) -> &mut Option<T> {
        let id = id as usize;
        &mut Arc::make_mut(&mut self.pages[id / PAGE_SLOTS])[id % PAGE_SLOTS]
    }
}

impl<T> Index<u32> for Pages<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: u32) -> &T {
        let id = id as usize;
        self.pages[id / PAGE_SLOTS][id % PAGE_SLOTS].as_ref().expect("a linked id is in use")
    }
}

impl<T: Clone> IndexMut<u32> for Pages<T> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut T {
        self.slot_mut(id).as_mut().expect("a linked id is in use")
    }
}
