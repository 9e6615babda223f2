//! Where a body holds its prompt, and the walk that splits it into items.

use super::allowance::Allowance;
use super::request::{Item, ParseError};
use crate::wire::json::{Cursor, Json, Object, Tape, Value};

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
        (cursor, allowance, tape): (&mut Cursor<'_>, &mut Allowance, &mut Tape),
        nesting: Nesting,
        known: &[Item],
        new: impl Fn(Json, Value<'_>) -> Option<Item>,
    ) -> Result<(Json, Vec<Item>), ParseError> {
        let items = Vec::with_capacity(known.len() + 8);
        let mut list = List { items, known, new, allowance, tape, is_named: self.is_named };
        let whole = list.read(cursor, nesting)?;
        list.items.shrink_to(list.items.len() + 8);
        Ok((whole, list.items))
    }
}

struct List<'a, New> {
    items: Vec<Item>,
    known: &'a [Item],
    new: New,
    allowance: &'a mut Allowance,
    tape: &'a mut Tape,
    is_named: fn(&Json, &str) -> bool,
}

impl<New: Fn(Json, Value<'_>) -> Option<Item>> List<'_, New> {
    fn read(&mut self, cursor: &mut Cursor<'_>, nesting: Nesting) -> Result<Json, ParseError> {
        match (cursor.peek(), nesting) {
            (Some(b'['), Nesting::Groups(_)) => cursor.array(|cursor| self.group(cursor, nesting).map(drop)),
            (Some(b'['), _) => cursor.array(|cursor| self.item(cursor)),
            (Some(b'"'), _) => self.new_item(cursor),
            _ => self.group(cursor, nesting),
        }
    }

    fn group(&mut self, cursor: &mut Cursor<'_>, nesting: Nesting) -> Result<Json, ParseError> {
        let (Some(b'{'), Nesting::Member(list) | Nesting::Groups(list)) = (cursor.peek(), nesting) else {
            return Ok(self.allowance.value(cursor, self.tape)?.0);
        };
        self.allowance.count(0)?;
        cursor.object(|key, cursor| {
            if (self.is_named)(&key, list) {
                self.allowance.count(0)?;
                return match cursor.peek() {
                    Some(b'{') => self.item(cursor),
                    _ => self.read(cursor, Nesting::Flat).map(drop),
                };
            }
            let (value, mut alone) = (self.allowance.value(cursor, self.tape)?.0, Object::default());
            if matches!(nesting, Nesting::Groups(_)) && value != Json::NULL {
                alone.push(key, value);
                let alone = Json::from(alone);
                self.allowance.copied += alone.bytes().len();
                self.items.extend((self.new)(alone.clone(), self.tape.of(&alone)));
            }
            Ok(())
        })
    }

    fn item(&mut self, cursor: &mut Cursor<'_>) -> Result<(), ParseError> {
        let repeated = self.known.get(self.items.len()).and_then(|item| {
            let json = cursor.repeat_of(&item.json)?;
            Some(Item { json, ..*item })
        });
        let Some(item) = repeated else { return self.new_item(cursor).map(drop) };
        self.allowance.count(item.json.bytes().len())?;
        self.items.push(item);
        Ok(())
    }

    fn new_item(&mut self, cursor: &mut Cursor<'_>) -> Result<Json, ParseError> {
        let (json, value) = self.allowance.value(cursor, self.tape)?;
        let item = (self.new)(json.clone(), value);
        let copy =
            item.as_ref().map(|item| item.json.bytes()).filter(|it| it.as_ptr() != json.bytes().as_ptr());
        self.allowance.copied += copy.map_or(0, |copy| copy.len() + size_of::<Item>());
        self.items.extend(item);
        Ok(json)
    }
}
