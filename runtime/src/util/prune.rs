//! Keeping a list of things that die unannounced from growing without end.

/// If `list` has no room left, takes out what is dead and returns it. It leaves room for as many
/// again as remain, so the cost is constant for each push.
pub fn prune_if_full<T>(list: &mut Vec<T>, mut is_dead: impl FnMut(&T) -> bool) -> Vec<T> {
    if list.len() < list.capacity() {
        return Vec::new();
    }
    let dead = list.extract_if(.., |item| is_dead(item)).collect();
    list.reserve(list.len());
    dead
}
