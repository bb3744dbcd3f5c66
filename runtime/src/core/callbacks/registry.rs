//! Callbacks in the order they were added. Any may be added or removed while another is called.

use std::cell::{Cell, RefCell};

use super::Isolated;
use crate::core::keep_alive::Hold;
use crate::core::{Location, context};
use crate::util::btree::BTreeMap;

/// Identifies one entry. Keys are ordered by insertion, and a stale key matches no entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(u64);

/// Entries are returned by value, so no borrow outlasts a call.
pub struct Registry<T> {
    entries: RefCell<BTreeMap<Key, Entry<T>>>,
    newest: Cell<Key>,
}

struct Entry<T> {
    value: Isolated<T>,
    hold: Cell<Option<Hold>>,
}

impl<T> Registry<T> {
    pub fn len(&self) -> usize {
        self.entries.borrow().len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.borrow().is_empty()
    }

    pub fn insert(&self, location: Location, value: T) -> Key {
        self.newest.update(|Key(serial)| Key(serial + 1));
        let entry = Entry { value: Isolated::new(location, value), hold: Cell::new(None) };
        self.entries.borrow_mut().insert(self.newest.get(), entry);
        self.newest.get()
    }

    pub fn remove(&self, key: Key) -> Option<Isolated<T>> {
        Some(self.entries.borrow_mut().remove(&key)?.value)
    }

    pub fn contains(&self, key: Key) -> bool {
        self.entries.borrow().contains_key(&key)
    }

    /// Attaches a hold that keeps a loop alive until the entry is removed. `None` releases the
    /// hold.
    pub fn set_hold(&self, key: Key, hold: Option<Hold>) {
        if let Some(entry) = self.entries.borrow().get(&key) {
            entry.hold.set(hold);
        }
    }

    /// Like `set_hold`, but holds the current loop. This is for entries that belong to no loop.
    pub fn hold_current_loop(&self, key: Key, holds: bool, purpose: &'static str) {
        let purpose = (purpose, self.peek(key, Isolated::location));
        let hold = || context::with("set_keep_alive", |core| core.liveness().hold(purpose));
        self.set_hold(key, holds.then(hold));
    }

    /// Reads an entry in place. `read` must not run user code, since the list is borrowed.
    pub fn peek<R>(&self, key: Key, read: impl FnOnce(&Isolated<T>) -> R) -> Option<R> {
        self.entries.borrow().get(&key).map(|entry| read(&entry.value))
    }

    pub fn first(&self) -> Option<Key> {
        self.entries.borrow().iter().next().map(|(&key, _)| key)
    }

    /// A snapshot of the keys, oldest first.
    pub fn keys(&self) -> Vec<Key> {
        self.entries.borrow().iter().map(|(&key, _)| key).collect()
    }

    /// Lazily removes the current entries, oldest first. Entries added meanwhile stay.
    pub fn drain(&self) -> impl Iterator<Item = Isolated<T>> {
        let newest = self.newest.get();
        std::iter::from_fn(move || self.remove(self.first().filter(|&key| key <= newest)?))
    }

    pub fn clear(&self) {
        for entry in self.drain() {
            drop(entry);
        }
    }
}

impl<T: Clone> Registry<T> {
    /// Clones the current entries, oldest first, and skips any that are removed during iteration.
    pub fn iter(&self) -> impl Iterator<Item = (Key, Isolated<T>)> {
        self.keys().into_iter().filter_map(|key| Some((key, self.peek(key, Isolated::clone)?)))
    }
}

impl<T> Default for Registry<T> {
    fn default() -> Self {
        Registry { entries: RefCell::default(), newest: Cell::new(Key(0)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn registry_of<const N: usize>(values: [u32; N]) -> (Registry<u32>, [Key; N]) {
        let registry = Registry::default();
        let keys = values.map(|value| registry.insert(std::panic::Location::caller(), value));
        (registry, keys)
    }

    #[test]
    fn order_survives_the_reuse_of_a_slot_and_its_old_key_names_nothing() {
        let (registry, [first, second, _]) = registry_of([1, 2, 3]);
        registry.remove(second);
        registry.remove(first);
        registry.insert(std::panic::Location::caller(), 4);
        assert!(registry.remove(first).is_none());
        assert_eq!(registry.iter().map(|(_, value)| *value).collect::<Vec<_>>(), [3, 4]);
    }

    #[test]
    fn a_pass_skips_what_is_removed_and_what_is_added_during_it() {
        let (registry, [_, second, _]) = registry_of([1, 2, 3]);
        let meddle = |value: Isolated<u32>| {
            registry.remove(second);
            registry.insert(value.location(), *value + 10);
            *value
        };
        assert_eq!(registry.drain().map(meddle).collect::<Vec<_>>(), [1, 3]);
        assert_eq!(registry.iter().map(|(_, value)| meddle(value)).collect::<Vec<_>>(), [11, 13]);
    }
}
