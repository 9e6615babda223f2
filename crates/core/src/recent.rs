//! Lists that keep only their newest entries.

use std::collections::VecDeque;

/// Appends `value`, and drops the oldest entry if the list already holds `limit`.
pub fn push_bounded<T>(list: &mut VecDeque<T>, value: T, limit: usize) {
    if list.len() == limit {
        list.pop_front();
    }
    list.push_back(value);
}
