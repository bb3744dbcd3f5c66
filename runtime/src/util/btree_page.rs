//! A B-tree of two levels, which compiles to little code.

use std::iter::{Flatten, Map};
use std::ops::RangeFrom;
use std::vec;

/// A change moves at most one leaf's entries, and seldom also the list of leaves.
const LONGEST_LEAF: usize = 512;

pub struct BTreeMap<K, V> {
    /// The entries are sorted throughout, and no leaf is empty.
    leaves: Vec<Vec<(K, V)>>,
}

impl<K, V> Default for BTreeMap<K, V> {
    fn default() -> Self {
        BTreeMap::new()
    }
}

impl<K, V> BTreeMap<K, V> {
    pub fn new() -> Self {
        BTreeMap { leaves: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.leaves.is_empty()
    }

    pub fn len(&self) -> usize {
        self.leaves.iter().map(Vec::len).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.leaves.iter().flatten().map(|(key, value)| (key, value))
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }

    pub fn into_values(self) -> impl Iterator<Item = V> {
        self.leaves.into_iter().flatten().map(|(_, value)| value)
    }
}

impl<K: Ord, V> BTreeMap<K, V> {
    /// The leaf that has or would get `key`, and its position there.
    #[inline(never)]
    fn search(&self, key: &K) -> (usize, Result<usize, usize>) {
        let leaves = &self.leaves;
        let index = count_while(leaves.len(), &|at| leaves[at][0].0 <= *key).saturating_sub(1);
        let leaf = leaves.get(index).map_or(&[][..], Vec::as_slice);
        let position = count_while(leaf.len(), &|at| leaf[at].0 < *key);
        let is_found = leaf.get(position).is_some_and(|(other, _)| other == key);
        (index, if is_found { Ok(position) } else { Err(position) })
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        let (index, position) = self.search(key);
        Some(&self.leaves.get(index)?.get(position.ok()?)?.1)
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.search(key).1.is_ok()
    }

    #[inline(never)]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let (index, position) = self.search(&key);
        if self.is_empty() {
            self.leaves.insert(0, Vec::new());
        }
        let leaf = &mut self.leaves[index];
        match position {
            Ok(position) => return Some(std::mem::replace(&mut leaf[position].1, value)),
            Err(position) => leaf.insert(position, (key, value)),
        }
        if leaf.len() > LONGEST_LEAF {
            let upper_half = leaf.split_off(LONGEST_LEAF / 2);
            self.leaves.insert(index + 1, upper_half);
        }
        None
    }

    #[inline(never)]
    pub fn remove(&mut self, key: &K) -> Option<V> {
        let (index, position) = self.search(key);
        let leaf = self.leaves.get_mut(index)?;
        let (_, value) = leaf.remove(position.ok()?);
        if leaf.is_empty() {
            self.leaves.remove(index);
        }
        Some(value)
    }
}

/// A binary search for the first position below `end` that fails `test`, shared by all key types.
#[inline(never)]
fn count_while(mut end: usize, test: &dyn Fn(usize) -> bool) -> usize {
    let mut start = 0;
    while start < end {
        let middle = start.midpoint(end);
        if test(middle) {
            start = middle + 1;
        } else {
            end = middle;
        }
    }
    start
}

pub struct BTreeSet<K>(BTreeMap<K, ()>);

impl<K> Default for BTreeSet<K> {
    fn default() -> Self {
        BTreeSet(BTreeMap::new())
    }
}

impl<K: Ord> BTreeSet<K> {
    pub fn new() -> Self {
        BTreeSet::default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn insert(&mut self, key: K) -> bool {
        self.0.insert(key, ()).is_none()
    }

    pub fn remove(&mut self, key: &K) -> bool {
        self.0.remove(key).is_some()
    }

    pub fn last(&self) -> Option<&K> {
        Some(&self.0.leaves.last()?.last()?.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = &K> {
        self.0.iter().map(|(key, ())| key)
    }

    pub fn range(&self, keys: RangeFrom<K>) -> impl Iterator<Item = &K> {
        let (index, Ok(position) | Err(position)) = self.0.search(&keys.start);
        self.0.leaves[index..].iter().flatten().skip(position).map(|(key, ())| key)
    }
}

impl<K> IntoIterator for BTreeSet<K> {
    type Item = K;
    type IntoIter = Map<Flatten<vec::IntoIter<Vec<(K, ())>>>, fn((K, ())) -> K>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.leaves.into_iter().flatten().map(|(key, ())| key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_std_as_it_grows_and_empties() {
        let (mut map, mut std_map) = (BTreeMap::new(), std::collections::BTreeMap::new());
        let (mut set, mut std_set) = (BTreeSet::new(), std::collections::BTreeSet::new());
        const KEYS: usize = 5 * LONGEST_LEAF;
        // Each stride is coprime to `KEYS`, so a pass visits every key, in a scattered order.
        for (stride, inserts) in [(7, true), (11, true), (13, false), (3, false), (1, true)] {
            for key in (0..KEYS).map(|step| step * stride % KEYS) {
                if inserts {
                    assert_eq!(map.insert(key, stride), std_map.insert(key, stride));
                    assert_eq!(set.insert(key), std_set.insert(key));
                } else {
                    assert_eq!(map.remove(&key), std_map.remove(&key));
                    assert_eq!(set.remove(&key), std_set.remove(&key));
                }
                let other = key * 17 % KEYS;
                assert_eq!(map.get(&other), std_map.get(&other));
                assert_eq!(map.contains_key(&other), std_map.contains_key(&other));
                assert_eq!((map.len(), set.is_empty()), (std_map.len(), std_set.is_empty()));
                assert_eq!(set.last(), std_set.last());
                assert!(set.range(other..).take(3).eq(std_set.range(other..).take(3)));
            }
            assert!(map.iter().eq(&std_map) && map.values().eq(std_map.values()));
            assert!(set.iter().eq(&std_set));
        }
        assert!(map.into_values().eq(std_map.into_values()) && set.into_iter().eq(std_set));
    }
}
