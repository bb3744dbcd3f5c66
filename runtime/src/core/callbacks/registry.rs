//! Callbacks in the order they were added. Any may be added or removed while another is called.

use std::cell::RefCell;

use slab::Slab;

use super::Isolated;
use crate::core::keep_alive::Hold;
use crate::core::{Location, context};

/// An emptied registry keeps capacity for at most this many entries.
const SPARE_ROOM: usize = 16;

/// Identifies one entry. Keys are ordered by insertion, and a stale key matches no entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    serial: u64,
    index: usize,
}

/// Adding and removing take constant time. Entries are returned by value, so no borrow outlasts a
/// call.
pub struct Registry<T>(RefCell<List<T>>);

struct List<T> {
    links: Slab<Link<T>>,
    first: Option<usize>,
    last: Option<usize>,
    last_serial: u64,
}

struct Link<T> {
    serial: u64,
    previous: Option<usize>,
    next: Option<usize>,
    entry: Isolated<T>,
    hold: Option<Hold>,
}

impl<T> Registry<T> {
    pub fn len(&self) -> usize {
        self.0.borrow().links.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn insert(&self, location: Location, value: T) -> Key {
        let list = &mut *self.0.borrow_mut();
        list.last_serial += 1;
        let (serial, entry) = (list.last_serial, Isolated::new(location, value));
        let index =
            list.links.insert(Link { serial, previous: list.last, next: None, entry, hold: None });
        match list.last.replace(index) {
            Some(previous) => list.links[previous].next = Some(index),
            None => list.first = Some(index),
        }
        Key { serial, index }
    }

    pub fn remove(&self, key: Key) -> Option<Isolated<T>> {
        let list = &mut *self.0.borrow_mut();
        list.find(key)?;
        let Link { previous, next, entry, .. } = list.links.remove(key.index);
        *previous.map_or(&mut list.first, |previous| &mut list.links[previous].next) = next;
        *next.map_or(&mut list.last, |next| &mut list.links[next].previous) = previous;
        if list.links.is_empty() && list.links.capacity() > SPARE_ROOM {
            list.links = Slab::new();
        }
        Some(entry)
    }

    pub fn contains(&self, key: Key) -> bool {
        self.0.borrow().find(key).is_some()
    }

    /// Attaches a hold that keeps a loop alive until the entry is removed. `None` releases the
    /// hold.
    pub fn set_hold(&self, key: Key, hold: Option<Hold>) {
        let list = &mut *self.0.borrow_mut();
        if list.find(key).is_some() {
            list.links[key.index].hold = hold;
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
        self.0.borrow().find(key).map(|link| read(&link.entry))
    }

    pub fn first(&self) -> Option<Key> {
        let list = self.0.borrow();
        list.first.map(|index| list.key(index))
    }

    /// A snapshot of the keys, oldest first.
    pub fn keys(&self) -> Vec<Key> {
        let list = self.0.borrow();
        let indices = std::iter::successors(list.first, |&index| list.links[index].next);
        indices.map(|index| list.key(index)).collect()
    }

    /// Lazily removes the current entries, oldest first. Entries added meanwhile stay.
    pub fn drain(&self) -> impl Iterator<Item = Isolated<T>> {
        let newest = self.0.borrow().last_serial;
        std::iter::from_fn(move || self.remove(self.first().filter(|key| key.serial <= newest)?))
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
        Registry(RefCell::new(List { links: Slab::new(), first: None, last: None, last_serial: 0 }))
    }
}

impl<T> List<T> {
    fn find(&self, key: Key) -> Option<&Link<T>> {
        self.links.get(key.index).filter(|link| link.serial == key.serial)
    }

    fn key(&self, index: usize) -> Key {
        Key { serial: self.links[index].serial, index }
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
