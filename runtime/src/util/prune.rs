//! Amortized removal of dead entries from a list that is not told when they die.

/// If `list` is full, removes its dead entries and returns them. It then reserves room for as many
/// again as remain, so each push takes amortized constant time.
pub fn prune_if_full<T>(list: &mut Vec<T>, mut is_dead: impl FnMut(&T) -> bool) -> Vec<T> {
    if list.len() < list.capacity() {
        return Vec::new();
    }
    let dead = list.extract_if(.., |item| is_dead(item)).collect();
    list.reserve(list.len());
    dead
}
