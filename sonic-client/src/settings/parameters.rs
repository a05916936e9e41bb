//! Deserialises `[producer]` into the user's type, with places and suggestions in its errors.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;
use sonic_text::suggest;

use super::{Item, Value, keys};
use crate::{Error, Result};

pub(super) fn read<T: DeserializeOwned>(table: &Item) -> Result<T> {
    T::deserialize(ItemReader(table))
        .map_err(|problem| Error::Settings(problem.at(table).to_string()))
}

type Fit<T> = Result<T, Misfit>;

#[derive(Debug, thiserror::Error)]
enum Misfit {
    #[error("{0}")]
    Unplaced(String),
    #[error(transparent)]
    Placed(Error),
}

impl Misfit {
    /// The innermost item that sees a problem is its place.
    fn at(self, item: &Item) -> Self {
        match self {
            Self::Unplaced(text) => {
                Self::Placed(item.place.error(format_args!("`{}`: {text}", item.key)))
            }
            placed @ Self::Placed(_) => placed,
        }
    }
}

impl de::Error for Misfit {
    fn custom<T: fmt::Display>(text: T) -> Self {
        Self::Unplaced(text.to_string())
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        let hint = suggest(name, known.iter().copied());
        Self::Unplaced(format!("unknown value `{name}`; {hint}"))
    }

    fn missing_field(name: &'static str) -> Self {
        Self::Unplaced(format!("the parameter `{name}` is missing"))
    }
}

#[derive(Clone, Copy)]
struct ItemReader<'a>(&'a Item);

impl ItemReader<'_> {
    /// Serde passes over unknown keys unless told otherwise, which would hide a typing mistake.
    fn allow_only(self, fields: &[&str]) -> Fit<()> {
        let items = self.0.table().map_err(Misfit::Placed)?;
        let Some(Item { key, key_place, .. }) =
            items.iter().find(|item| !fields.contains(&&*item.key))
        else {
            return Ok(());
        };
        let hint = if keys::named(key).is_some() || keys::PROGRAM_KEYS.contains(&key.as_str()) {
            format!("as a setting, {}", keys::MOVE_UP)
        } else {
            suggest(key, fields.iter().copied())
        };
        let problem = format_args!("unknown parameter `{key}`; {hint}");
        Err(Misfit::Placed(key_place.error(problem)))
    }
}

fn entries(items: &[Item]) -> impl de::MapAccess<'_, Error = Misfit> {
    let entries = items.iter().map(|item| (&*item.key, ItemReader(item)));
    MapDeserializer::new(entries)
}

impl<'de> IntoDeserializer<'de, Misfit> for ItemReader<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for ItemReader<'de> {
    type Error = Misfit;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Fit<V::Value> {
        match &self.0.value {
            Value::Text(text) => visitor.visit_str(text),
            Value::Integer(number) => match (i64::try_from(*number), u64::try_from(*number)) {
                (Ok(number), _) => visitor.visit_i64(number),
                (_, Ok(number)) => visitor.visit_u64(number),
                _ => visitor.visit_i128(*number),
            },
            Value::Float(number) => visitor.visit_f64(*number),
            Value::Bool(on) => visitor.visit_bool(*on),
            Value::List(items) => {
                SeqDeserializer::new(items.iter().map(ItemReader)).deserialize_any(visitor)
            }
            Value::Table(items) => visitor.visit_map(entries(items)),
        }
        .map_err(|problem: Misfit| problem.at(self.0))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Fit<V::Value> {
        self.allow_only(fields)?;
        self.deserialize_any(visitor)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Fit<V::Value> {
        self.allow_only(&[])?;
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Fit<V::Value> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Fit<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Fit<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Fit<V::Value> {
        match &self.0.value {
            Value::Text(name) => visitor.visit_enum(name.as_str().into_deserializer()),
            Value::Table(items) => visitor.visit_enum(MapAccessDeserializer::new(entries(items))),
            _ => self.deserialize_any(visitor),
        }
        .map_err(|problem: Misfit| problem.at(self.0))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        seq tuple tuple_struct map identifier ignored_any
    }
}
