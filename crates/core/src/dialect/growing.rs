//! An object whose strings arrive in pieces.
//!
//! Pieces are joined while still escaped, so a surrogate pair that is split between two events stays a pair.

use crate::wire::json::{Json, MOST_MERGED, Object};

#[derive(Debug, Clone, Default)]
pub struct Growing {
    pub object: Object,
    strings: Vec<(&'static str, Vec<u8>)>,
    list: Option<(&'static str, Vec<Json>)>,
}

impl Growing {
    pub fn new(object: Object) -> Self {
        Self { object, ..Self::default() }
    }

    /// Appends `piece`, if it is a string, to the member `key`.
    pub fn append(&mut self, key: &'static str, piece: Option<&Json>) {
        let Some(piece) = piece.and_then(Json::escaped) else { return };
        match self.strings.iter_mut().find(|(name, _)| *name == key) {
            Some((_, text)) => text.extend_from_slice(piece),
            None => {
                let start = self.object.get(key).and_then(Json::escaped).unwrap_or_default();
                self.strings.push((key, [start, piece].concat()));
            }
        }
    }

    /// Appends `element` to the member `key`, which is the only list that grows.
    pub fn push(&mut self, key: &'static str, element: Json) {
        self.list.get_or_insert_with(|| (key, self.object.elements(key))).1.push(element);
    }

    /// How many values it holds, itself included.
    pub fn parts(&self) -> usize {
        1 + self.object.members().count() + self.list.as_ref().map_or(0, |(_, list)| list.len())
    }

    /// Appends the strings of `delta` that are named in `joined`, and takes over its other members. Returns whether
    /// it now holds a slice of `delta`.
    pub fn merge(&mut self, delta: &Object, joined: &[&'static str]) -> bool {
        let mut holds_slice = false;
        for (key, value) in delta.members().filter(|(_, value)| **value != Json::NULL).take(MOST_MERGED) {
            let name = key.text().unwrap_or_default();
            match joined.iter().find(|joined| **joined == name) {
                Some(name) if value.is_string() => self.append(name, Some(value)),
                // Some servers repeat ids and names in later pieces, some as empty strings.
                _ if self.object.get(&name).is_some_and(|held| value.is("") || held == value) => {}
                _ => {
                    self.object.set(&name, value.clone());
                    holds_slice = true;
                }
            }
        }
        holds_slice
    }

    /// The length of the strings that have been joined.
    pub fn joined_size(&self) -> usize {
        self.strings.iter().map(|(_, text)| text.len()).sum()
    }

    /// One member as [`build`](Self::build) would have it, without joining the others.
    pub fn string(&self, key: &str) -> Option<String> {
        match self.strings.iter().find(|(name, _)| *name == key) {
            Some((_, text)) => Json::from_escaped(text).text().map(Into::into),
            None => self.object.string(key),
        }
    }

    pub fn build(&self) -> Object {
        let joined = self.strings.iter().map(|(key, text)| (*key, Json::from_escaped(text)));
        let joined = joined.chain(self.list.iter().map(|(key, list)| (*key, Json::array(list))));
        joined.fold(self.object.clone(), |object, (key, text)| object.with(key, text))
    }
}
