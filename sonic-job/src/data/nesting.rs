//! Reads nested lists into a flat buffer, and works out which entries they hold.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Unexpected, Visitor};

use super::value::{Layout, Scalar, Text, Value};
use crate::job::event::EXACT_INTEGERS;

/// Nested lists as they were written, before they are compared with a shape.
pub(super) struct Nesting<S: Layout + ?Sized> {
    pub(super) values: Vec<S::Value>,
    /// For each depth, the length of each list there.
    lengths: Vec<Vec<usize>>,
    /// How many lists enclose each value.
    value_depth: Option<usize>,
}

/// The entries that a [`Nesting`] holds.
pub(super) struct Entries {
    pub(super) len: usize,
    pub(super) is_list: bool,
    /// The dimensions of one entry after another.
    pub(super) dims: Vec<usize>,
}

impl<S: Layout + ?Sized> Nesting<S> {
    pub(super) fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut nesting = Self {
            values: Vec::new(),
            lengths: vec![Vec::new(); S::RANK + 1],
            value_depth: None,
        };
        Level(&mut nesting, 0).deserialize(deserializer)?;
        Ok(nesting)
    }

    /// One entry if the lists can be read as one, and otherwise a list of entries.
    pub(super) fn entries(&self) -> Result<Entries, String> {
        let bare_value = self.value_depth == Some(0);
        if bare_value && (0..S::RANK).all(|depth| S::dim(depth) == Some(1)) {
            return Ok(Entries {
                len: 1,
                is_list: false,
                dims: vec![1; S::RANK],
            });
        }
        let found = match self.value_depth {
            None if self.lengths[S::RANK].is_empty() => self.cut(false).or_else(|_| self.cut(true)),
            None => self.cut(true),
            Some(depth) if depth >= S::RANK => self.cut(depth > S::RANK),
            Some(0) => Err("a single value".to_owned()),
            Some(depth) => {
                let first: Vec<_> = self.lengths[..depth].iter().map(|level| level[0]).collect();
                Err(format!("shape {first:?}"))
            }
        };
        found.map_err(|found| format!("expected {}, found {found}", expected::<S>()))
    }

    fn cut(&self, is_list: bool) -> Result<Entries, String> {
        let skipped = usize::from(is_list);
        let len = if is_list { self.lengths[0][0] } else { 1 };
        let mut levels: Vec<_> = self.lengths[skipped..].iter().map(Vec::as_slice).collect();
        if !is_list && !levels[S::RANK].is_empty() {
            return Err("lists of uneven depth".to_owned());
        }
        let mut dims = Vec::with_capacity(len * S::RANK);
        for entry in 0..len {
            let place = || match is_list.then_some(entry) {
                Some(entry) => format!(" in entry {entry}"),
                None => String::new(),
            };
            let mut lists = 1;
            for (depth, level) in levels[..S::RANK].iter_mut().enumerate() {
                let own = level.split_off(..lists).ok_or("lists of uneven depth")?;
                let size = S::dim(depth).or(own.first().copied()).unwrap_or(0);
                if let Some(other) = own.iter().find(|&&other| other != size) {
                    return Err(format!(
                        "a list of {other} where dimension {depth} has {size}{}",
                        place()
                    ));
                }
                dims.push(size);
                lists *= size;
            }
        }
        Ok(Entries { len, is_list, dims })
    }
}

fn expected<S: Layout + ?Sized>() -> String {
    let size = |depth| S::dim(depth).map_or("-1".to_owned(), |size| size.to_string());
    let dims: Vec<_> = (0..S::RANK).map(size).collect();
    format!("shape [{}] or a list of such entries", dims.join(", "))
}

/// Reads one list or value, at a depth.
struct Level<'a, S: Layout + ?Sized>(&'a mut Nesting<S>, usize);

impl<S: Layout + ?Sized> Level<'_, S> {
    #[inline]
    fn push<E: de::Error>(self, scalar: Scalar<'_>, found: Unexpected<'_>) -> Result<(), E> {
        let Self(nesting, depth) = self;
        if *nesting.value_depth.get_or_insert(depth) != depth {
            return Err(Self::misshapen("lists of uneven depth"));
        }
        let value =
            S::Value::read(scalar).ok_or_else(|| E::invalid_value(found, &S::Value::EXPECTED))?;
        nesting.values.push(value);
        Ok(())
    }

    #[cold]
    fn misshapen<E: de::Error>(found: &str) -> E {
        E::custom(format_args!("expected {}, found {found}", expected::<S>()))
    }
}

impl<'de, S: Layout + ?Sized> DeserializeSeed<'de> for Level<'_, S> {
    type Value = ();

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if S::Value::IS_INTEGER {
            deserializer.deserialize_newtype_struct(EXACT_INTEGERS, self)
        } else {
            deserializer.deserialize_any(self)
        }
    }
}

impl<'de, S: Layout + ?Sized> Visitor<'de> for Level<'_, S> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&expected::<S>())
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<(), D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let Self(nesting, depth) = self;
        if depth > S::RANK {
            return Err(Self::misshapen("lists that are nested deeper"));
        }
        let mut len = 0;
        while list.next_element_seed(Level(nesting, depth + 1))?.is_some() {
            len += 1;
        }
        nesting.lengths[depth].push(len);
        Ok(())
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        // A field that is null is missing, not NaN.
        if self.1 == 0 {
            return Err(Self::misshapen("null"));
        }
        self.push(Scalar::Null, Unexpected::Other("null"))
    }

    /// The null of a column, which unlike that of JSON never stands for NaN.
    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        Err(Self::misshapen("null"))
    }

    fn visit_bool<E: de::Error>(self, on: bool) -> Result<(), E> {
        self.push(Scalar::Bool(on), Unexpected::Bool(on))
    }

    #[inline]
    fn visit_i64<E: de::Error>(self, number: i64) -> Result<(), E> {
        self.push(Scalar::Integer(number.into()), Unexpected::Signed(number))
    }

    #[inline]
    fn visit_u64<E: de::Error>(self, number: u64) -> Result<(), E> {
        self.push(Scalar::Integer(number.into()), Unexpected::Unsigned(number))
    }

    #[inline]
    fn visit_f64<E: de::Error>(self, number: f64) -> Result<(), E> {
        self.push(Scalar::Float(number), Unexpected::Float(number))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.push(Scalar::Bytes(text.as_bytes()), Unexpected::Str(text))
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<(), E> {
        self.push(Scalar::Bytes(bytes), Unexpected::Bytes(bytes))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let bytes = match map.next_key::<String>()? {
            Some(key) if key == "hex" => Text::from_hex(&map.next_value::<String>()?),
            _ => return Err(de::Error::invalid_type(Unexpected::Map, &self)),
        };
        let bytes = bytes.ok_or_else(|| de::Error::custom("`hex` must be pairs of hex digits"))?;
        self.push(Scalar::Bytes(&bytes.0), Unexpected::Map)
    }
}
