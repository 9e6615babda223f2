//! Where a body holds its prompt, and the walk that splits it into items.

use super::request::Item;
use crate::wire::json::{Cursor, Json, Object, SyntaxError};

/// The top-level keys that hold the prompt.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub history: &'static str,
    pub tools: &'static str,
    /// `None` if the system prompt opens the history.
    pub system: Option<&'static str>,
    pub tools_in: Nesting,
    pub system_in: Nesting,
    pub wrapper: Option<&'static Wrapper>,
    /// Whether a key is a spelling of a name.
    pub is_named: fn(&Json, &str) -> bool,
}

/// Where a field has its items.
#[derive(Clone, Copy)]
pub(crate) enum Nesting {
    /// It is their list, or a string that stands for a list of one.
    Flat,
    /// It is an object, and this member is their list.
    Member(&'static str),
    /// It is a list of such objects, whose other members are an item each.
    Groups(&'static str),
}

/// An object that some host wants around the request.
pub(crate) struct Wrapper {
    /// The member that holds the request.
    pub key: &'static str,
    pub model: &'static str,
    /// The members that hold for one request.
    pub single_use: &'static [&'static str],
}

impl Layout {
    pub fn flat(history: &'static str, tools: &'static str, system: Option<&'static str>) -> Self {
        let (tools_in, system_in) = (Nesting::Flat, Nesting::Flat);
        Self { history, tools, system, tools_in, system_in, wrapper: None, is_named: Json::is }
    }

    pub fn is_system(&self, key: &Json) -> bool {
        self.system.is_some_and(|name| (self.is_named)(key, name))
    }

    /// Reads a field, and returns it whole and as items. `new` makes one that `known` does not have at its place.
    pub fn split(
        &self,
        cursor: &mut Cursor<'_>,
        nesting: Nesting,
        known: &[Item],
        new: impl Fn(Json) -> Option<Item>,
    ) -> Result<(Json, Vec<Item>), SyntaxError> {
        let mut list =
            List { items: Vec::with_capacity(known.len() + 4), known, new, is_named: self.is_named };
        let whole = list.read(cursor, nesting)?;
        Ok((whole, list.items))
    }
}

struct List<'a, New> {
    items: Vec<Item>,
    known: &'a [Item],
    new: New,
    is_named: fn(&Json, &str) -> bool,
}

impl<New: Fn(Json) -> Option<Item>> List<'_, New> {
    fn read(&mut self, cursor: &mut Cursor<'_>, nesting: Nesting) -> Result<Json, SyntaxError> {
        match (cursor.peek(), nesting) {
            (Some(b'['), Nesting::Groups(_)) => cursor.array(|cursor| self.group(cursor, nesting).map(drop)),
            (Some(b'['), _) => cursor.array(|cursor| self.item(cursor)),
            (Some(b'"'), _) => cursor.value().inspect(|text| self.items.extend((self.new)(text.clone()))),
            _ => self.group(cursor, nesting),
        }
    }

    fn group(&mut self, cursor: &mut Cursor<'_>, nesting: Nesting) -> Result<Json, SyntaxError> {
        let (Some(b'{'), Nesting::Member(list) | Nesting::Groups(list)) = (cursor.peek(), nesting) else {
            return cursor.value();
        };
        cursor.object(|key, cursor| {
            if (self.is_named)(&key, list) {
                return match cursor.peek() {
                    Some(b'{') => self.item(cursor),
                    _ => self.read(cursor, Nesting::Flat).map(drop),
                };
            }
            let (value, mut alone) = (cursor.value()?, Object::default());
            if matches!(nesting, Nesting::Groups(_)) && value != Json::NULL {
                alone.push(key, value);
                self.items.extend((self.new)(alone.into()));
            }
            Ok(())
        })
    }

    fn item(&mut self, cursor: &mut Cursor<'_>) -> Result<(), SyntaxError> {
        let repeated = self.known.get(self.items.len()).and_then(|item| {
            let json = cursor.repeat_of(&item.json)?;
            Some(Item { json, ..*item })
        });
        match repeated {
            Some(item) => self.items.push(item),
            None => self.items.extend((self.new)(cursor.value()?)),
        }
        Ok(())
    }
}
