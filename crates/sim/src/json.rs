//! JSON that keeps the order of object keys, because that order is part of a cache key.
//!
//! Looking up something absent gives `Null`, so that paths can be chained.

use std::fmt;
use std::ops::Index;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Json {
    Null,
    Scalar(Value),
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
}

/// Fields whose value reaches the model as written.
const VERBATIM: [&str; 5] = ["input", "input_schema", "parameters", "parametersJsonSchema", "schema"];

impl Json {
    pub fn string(text: &str) -> Self {
        Self::Scalar(text.into())
    }

    /// An object of those fields that are set.
    pub fn object<const N: usize>(fields: [(&str, &Self); N]) -> Self {
        let set = fields.into_iter().filter(|(_, value)| value.is_set());
        Self::Object(set.map(|(name, value)| (name.to_owned(), value.clone())).collect())
    }

    pub fn is_set(&self) -> bool {
        !matches!(self, Self::Null)
    }

    fn scalar(&self) -> Option<&Value> {
        match self {
            Self::Scalar(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.scalar()?.as_str()
    }

    pub fn as_u64(&self) -> Option<u64> {
        self.scalar()?.as_u64()
    }

    pub fn is_true(&self) -> bool {
        self.scalar().is_some_and(|value| value == true)
    }

    pub fn is_false(&self) -> bool {
        self.scalar().is_some_and(|value| value == false)
    }

    pub fn without(mut self, name: &str) -> Self {
        if let Self::Object(fields) = &mut self {
            fields.retain(|(key, _)| key != name);
        }
        self
    }

    /// The object with a field set, in its place if it has one.
    pub fn with(mut self, name: &str, value: Self) -> Self {
        if let Self::Object(fields) = &mut self {
            match fields.iter_mut().rfind(|(key, _)| key == name) {
                Some(field) => field.1 = value,
                None => fields.push((name.to_owned(), value)),
            }
        }
        self
    }

    /// The string, or an empty one for any other value.
    pub fn str(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        self["type"].str()
    }

    pub fn role(&self) -> &str {
        self["role"].str()
    }

    pub fn items(&self) -> &[Json] {
        match self {
            Self::Array(items) => items,
            _ => &[],
        }
    }

    pub fn fields(&self) -> &[(String, Json)] {
        match self {
            Self::Object(fields) => fields,
            _ => &[],
        }
    }

    /// Message content as a list of parts: a string equals one text part.
    pub fn parts(&self) -> Vec<Json> {
        match self.as_str() {
            Some(_) => {
                vec![Self::Object(vec![("type".into(), Self::string("text")), ("text".into(), self.clone())])]
            }
            None => self.items().to_vec(),
        }
    }

    /// The text of message content, a line for each part.
    pub fn prose(&self) -> String {
        let parts = self.parts();
        let texts: Vec<_> = parts.iter().filter_map(|p| p["text"].as_str()).collect();
        texts.join("\n")
    }

    /// What a provider's parser keeps: fields in a fixed order, without nulls and `ignored` ones.
    /// Tool schemas and tool inputs stay as written.
    pub fn normalised(&self, ignored: &[&str]) -> Self {
        match self {
            Self::Array(items) => Self::Array(items.iter().map(|i| i.normalised(ignored)).collect()),
            Self::Object(fields) => {
                let mut kept: Vec<_> = fields
                    .iter()
                    .filter(|(key, value)| value.is_set() && !ignored.contains(&key.as_str()))
                    .map(|(key, value)| match key.as_str() {
                        name if VERBATIM.contains(&name) => (key.clone(), value.clone()),
                        "content" | "output" if value.as_str().is_some() => {
                            (key.clone(), Self::Array(value.parts()).normalised(ignored))
                        }
                        _ => (key.clone(), value.normalised(ignored)),
                    })
                    .collect();
                kept.sort_by(|a, b| a.0.cmp(&b.0));
                Self::Object(kept)
            }
            other => other.clone(),
        }
    }

    /// The same value with every object's keys sorted.
    pub fn unordered(&self) -> Value {
        serde_json::to_value(self).expect("every key is a string")
    }
}

impl From<&Value> for Json {
    fn from(value: &Value) -> Self {
        Self::deserialize(value).expect("the visitor takes every kind of value")
    }
}

impl Index<&str> for Json {
    type Output = Json;

    fn index(&self, name: &str) -> &Json {
        static NULL: Json = Json::Null;
        let field = self.fields().iter().rfind(|(key, _)| key == name);
        field.map_or(&NULL, |(_, value)| value)
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_unit(),
            Self::Scalar(value) => value.serialize(out),
            Self::Array(items) => out.collect_seq(items),
            Self::Object(fields) => out.collect_map(fields.iter().map(|(key, value)| (key, value))),
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(JsonVisitor)
    }
}

struct JsonVisitor;

impl<'de> Visitor<'de> for JsonVisitor {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json, E> {
        Ok(Json::Scalar(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Json, E> {
        Ok(Json::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Json, E> {
        Ok(Json::Scalar(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Json, E> {
        Ok(Json::Scalar(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Json, E> {
        Ok(Json::string(value))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Json, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element()? {
            items.push(item);
        }
        Ok(Json::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Json, A::Error> {
        let mut fields = Vec::new();
        while let Some(field) = map.next_entry()? {
            fields.push(field);
        }
        Ok(Json::Object(fields))
    }
}
