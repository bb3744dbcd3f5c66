//! An ordered map that takes constant time while keys come and go at its ends.

use std::iter;

use super::deque::Deque;
use crate::util::btree::BTreeMap;

pub struct MostlySorted<K, V> {
    /// The keys that arrived in order. `None` marks a removed key, which is never the first. At
    /// most half are removed.
    run: Deque<(K, Option<V>)>,
    gaps: usize,
    /// Keys that arrived out of order.
    out_of_order: BTreeMap<K, V>,
}

impl<K, V> Default for MostlySorted<K, V> {
    fn default() -> Self {
        MostlySorted { run: Deque::default(), gaps: 0, out_of_order: BTreeMap::new() }
    }
}

impl<K: Copy + Ord, V: Copy> MostlySorted<K, V> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.run.is_empty() && self.out_of_order.is_empty()
    }

    pub fn len(&self) -> usize {
        self.run.len() - self.gaps + self.out_of_order.len()
    }

    /// Frees the storage if the map is empty and has room for more than `spare`.
    pub fn shrink_if_empty(&mut self, spare: usize) {
        self.run.shrink_if_empty(spare);
    }

    /// Inserts `key`. If it is present already, it must have the same value.
    #[inline(always)]
    pub fn insert(&mut self, key: K, value: V) {
        let is_last = self.run.back().is_none_or(|(last, _)| last < key);
        if is_last && self.out_of_order.is_empty() {
            return self.run.push_back((key, Some(value)));
        }
        self.insert_anywhere(key, value, is_last);
    }

    #[cold]
    fn insert_anywhere(&mut self, key: K, value: V, is_last: bool) {
        if is_last && !self.out_of_order.contains_key(&key) {
            self.run.push_back((key, Some(value)));
        } else if self.position(key).is_none() {
            self.out_of_order.insert(key, value);
        }
    }

    #[inline(always)]
    pub fn first(&self) -> Option<(K, V)> {
        if !self.out_of_order.is_empty() {
            return self.first_anywhere();
        }
        self.run.front().and_then(|(key, value)| Some((key, value?)))
    }

    #[cold]
    fn first_anywhere(&self) -> Option<(K, V)> {
        self.iter().next()
    }

    #[inline(always)]
    pub fn remove(&mut self, key: K) -> Option<V> {
        if self.gaps == 0 && self.run.front().is_some_and(|(first, _)| first == key) {
            return self.run.pop_front()?.1;
        }
        self.remove_anywhere(key)
    }

    #[cold]
    fn remove_anywhere(&mut self, key: K) -> Option<V> {
        let Some(position) = self.position(key) else { return self.out_of_order.remove(&key) };
        let value = self.run[position].1.take();
        self.gaps += 1;
        while self.run.front().is_some_and(|(_, value)| value.is_none()) {
            self.run.pop_front();
            self.gaps -= 1;
        }
        if self.gaps > self.run.len() / 2 {
            self.run.retain(|(_, value)| value.is_some());
            self.gaps = 0;
        }
        value
    }

    fn position(&self, key: K) -> Option<usize> {
        let found = self.run.search(key, |(key, _)| key);
        found.filter(|&position| self.run[position].1.is_some())
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (K, V)> {
        let mut run = self.run.iter().filter_map(|(key, value)| Some((key, value?))).peekable();
        let mut out_of_order =
            self.out_of_order.iter().map(|(&key, &value)| (key, value)).peekable();
        iter::from_fn(move || {
            let next_in_run = run.peek().map(|&(key, _)| key);
            out_of_order
                .next_if(|&(key, _)| next_in_run.is_none_or(|next| key < next))
                .or_else(|| run.next())
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn behaves_like_a_tree(steps in prop::collection::vec((any::<bool>(), 0..24_u8), 0..200)) {
            let (mut map, mut tree) = (MostlySorted::default(), BTreeMap::new());
            for (inserts, key) in steps {
                if inserts {
                    map.insert(key, !key);
                    tree.insert(key, !key);
                } else {
                    prop_assert_eq!(map.remove(key), tree.remove(&key));
                }
                let expected = Vec::from_iter(tree.clone());
                prop_assert_eq!((map.first(), map.is_empty()), (expected.first().copied(), tree.is_empty()));
                prop_assert_eq!(Vec::from_iter(map.iter()), expected);
                prop_assert_eq!(map.len(), tree.len());
                prop_assert!(map.run.len() <= 2 * tree.len() + 1);
            }
        }
    }
}
