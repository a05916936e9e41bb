//! Parses an event whose fields `--column` has bound to other keys.

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::forward_to_deserialize_any;

use super::scanner::Scanner;
use super::{elements, members};
use crate::event::{Field, Key, Problem, Seed};

/// Also gives the event's members, if it is a sound object.
pub(crate) fn parse_bound<'a, T>(
    text: &'a str,
    event: &Field,
    seed: impl Seed<T>,
) -> (Result<T, Problem>, Vec<super::Member<'a>>) {
    let mut outermost = Vec::new();
    let value = if event.lists > 0 || text == "null" {
        Value::of(text, event, event.lists)
    } else {
        members(text).collect::<Result<_, _>>().and_then(|members| {
            outermost = members;
            Value::record(&outermost, event, "")
        })
    };
    let event = value.and_then(|value| value.deserialize(seed));
    (event, outermost)
}

/// The event's text, cut up and rearranged as far as the bindings need.
enum Value<'a> {
    Text(&'a str),
    List(Vec<Self>),
    Record(Vec<(&'static str, Self)>),
}

type Members<'a> = [super::Member<'a>];

impl<'a> Value<'a> {
    fn of(text: &'a str, field: &Field, lists: usize) -> Result<Self, Problem> {
        if text == "null" || !field.members().iter().any(Field::is_bound) {
            return Ok(Self::Text(text));
        }
        if lists == 0 {
            let members: Vec<_> = members(text).collect::<Result<_, _>>()?;
            return Self::record(&members, field, "");
        }
        let elements = elements(text)?.into_iter().enumerate();
        let element =
            |(index, text)| Self::of(text, field, lists - 1).map_err(|p| p.in_element(index));
        elements
            .map(element)
            .collect::<Result<_, _>>()
            .map(Self::List)
    }

    fn record(members: &Members<'a>, record: &Field, prefix: &str) -> Result<Self, Problem> {
        let mut values = Vec::new();
        for field in record.members() {
            let value = match (find(members, &field.column(prefix)), field.gathers(prefix)) {
                (Some(text), _) => Self::of(text, field, field.lists),
                (None, Some(prefix)) if field.lists == 0 => Self::record(members, field, &prefix),
                (None, Some(prefix)) => Self::records(members, field, &prefix),
                (None, None) => continue,
            };
            values.push((field.name(), value.map_err(|p| p.in_field(field.name()))?));
        }
        let found: Vec<_> = values.iter().map(|(name, _)| *name).collect();
        require(members, record, prefix, &found).map(|()| Self::Record(values))
    }

    /// Turns parallel lists into a list of records.
    fn records(members: &Members<'a>, record: &Field, prefix: &str) -> Result<Self, Problem> {
        let mut lists = Vec::<(&Field, String, Vec<&str>)>::new();
        for field in record.members() {
            let column = field.column(prefix);
            if let Some(text) = find(members, &column) {
                let list = elements(text).map_err(|problem| problem.in_field(field.name()))?;
                if let Some((_, name, first)) = lists.first()
                    && first.len() != list.len()
                {
                    return Err(Problem::unequal_lists(
                        (name, first.len()),
                        (&column, list.len()),
                    ));
                }
                lists.push((field, column, list));
            }
        }
        let found: Vec<_> = lists.iter().map(|(field, ..)| field.name()).collect();
        require(members, record, prefix, &found)?;
        let record = |index: usize| {
            let value = |(field, _, list): &(&Field, _, Vec<&'a str>)| {
                Ok((field.name(), Self::of(list[index], field, field.lists)?))
            };
            lists
                .iter()
                .map(value)
                .collect::<Result<_, _>>()
                .map(Self::Record)
        };
        let len = lists.first().map_or(0, |(.., list)| list.len());
        (0..len)
            .map(record)
            .collect::<Result<_, _>>()
            .map(Self::List)
    }

    fn deserialize<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value, Problem> {
        match self {
            Self::Text(text) => seed.deserialize(&mut Scanner::new(text)),
            rearranged => seed.deserialize(Rearranged(rearranged)),
        }
    }
}

/// A list or a record.
struct Rearranged<'a>(Value<'a>);

impl<'de> Deserializer<'de> for Rearranged<'de> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.0 {
            Value::Text(text) => Scanner::new(text).deserialize_any(visitor),
            Value::Record(members) => visitor.visit_map(Record(members.into_iter(), None)),
            Value::List(values) => {
                let (len, mut list) = (values.len(), List(values.into_iter().enumerate()));
                let value = visitor.visit_seq(&mut list)?;
                match list.0.next() {
                    Some((wanted, _)) => Err(Problem::wrong_length(wanted, len)),
                    None => Ok(value),
                }
            }
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

fn find<'a>(members: &Members<'a>, name: &str) -> Option<&'a str> {
    let found = members.iter().find(|(key, _)| key == name);
    found.map(|(_, text)| *text)
}

fn require(
    members: &Members<'_>,
    record: &Field,
    prefix: &str,
    found: &[&str],
) -> Result<(), Problem> {
    let keys = members.iter().map(|(key, _)| &**key);
    record.require(found, prefix, keys).map_err(Problem::new)
}

struct List<'a>(std::iter::Enumerate<std::vec::IntoIter<Value<'a>>>);

impl<'de> SeqAccess<'de> for List<'de> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        let element = |(index, value): (_, Value<'de>)| {
            (value.deserialize(seed)).map_err(|problem| problem.in_element(index))
        };
        self.0.next().map(element).transpose()
    }
}

type Member<'a> = (&'static str, Value<'a>);

/// The members to come, and the one whose key has been read.
struct Record<'a>(std::vec::IntoIter<Member<'a>>, Option<Member<'a>>);

impl<'de> MapAccess<'de> for Record<'de> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        self.1 = self.0.next();
        let key = |(name, _): &Member<'_>| seed.deserialize(Key((*name).into()));
        self.1.as_ref().map(key).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        let (name, value) = self.1.take().expect("serde reads a key before its value");
        (value.deserialize(seed)).map_err(|problem| problem.in_field(name))
    }
}
