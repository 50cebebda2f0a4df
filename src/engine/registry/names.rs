//! From a command's name to its row, and what `rename-command` does to that.

use crate::config::Config;

const SLOTS: usize = 4096;

/// A name in lower case, and a row's id.
type Named = (&'static [u8], usize);

/// An open-addressed table. Its content is fixed and it is nearly empty, so a hash of a few bytes
/// is enough.
pub struct Names(Box<[Option<Named>; SLOTS]>);

#[inline]
fn slot_of(name: &[u8]) -> usize {
    let at = |position: usize| name.get(position).map_or(0, |byte| byte | 0x20);
    let len = name.len();
    let sample = [len as u8, at(0), at(1), at(2), at(len / 2), at(len.wrapping_sub(1)), 0, 0];
    (u64::from_le_bytes(sample).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52) as usize
}

impl Names {
    pub fn new() -> Names {
        Names(Box::new([None; SLOTS]))
    }

    pub fn insert(&mut self, name: &'static [u8], id: usize) {
        assert!(self.get(name).is_none(), "{} has two rows", name.escape_ascii());
        let mut slot = slot_of(name);
        while self.0[slot].is_some() {
            slot = (slot + 1) % SLOTS;
        }
        self.0[slot] = Some((name, id));
    }

    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<usize> {
        let mut slot = slot_of(name);
        loop {
            let (known, id) = self.0[slot % SLOTS]?;
            if known.len() == name.len()
                && known.iter().zip(name).all(|(k, n)| *k == n.to_ascii_lowercase())
            {
                return Some(id);
            }
            slot += 1;
        }
    }

    pub fn leads_to(&self, id: usize) -> bool {
        self.0.iter().flatten().any(|named| named.1 == id)
    }

    /// The names after each pair of an old and a new one is applied in turn. An error counts the
    /// pairs rather than quoting them, as a new name is a secret.
    pub fn renamed(&self, config: &Config) -> Result<Names, String> {
        let mut entries: Vec<Named> = self.0.iter().flatten().copied().collect();
        for (index, pair) in config.renamed_commands.iter().enumerate() {
            let (old, new) = (pair[0].to_ascii_lowercase(), pair[1].to_ascii_lowercase());
            let refusal = |why| {
                let place = config.place_of("rename-command", index);
                Err(format!("{place} number {}: {why}", index + 1))
            };
            let Some(place) = entries.iter().position(|named| named.0 == old) else {
                if super::is_foreign(&old) {
                    continue;
                }
                return refusal("there is no such command");
            };
            let (_, id) = entries.swap_remove(place);
            if entries.iter().any(|named| named.0 == new) {
                return refusal("the new name is already a command's");
            }
            if !new.is_empty() {
                entries.push((new.leak(), id));
            }
        }
        let mut names = Names::new();
        entries.into_iter().for_each(|(name, id)| names.insert(name, id));
        Ok(names)
    }
}
