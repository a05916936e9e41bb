//! Reads nested lists into a flat buffer, and works out which entries they hold.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Unexpected, Visitor};

use super::Text;
use super::value::{Scalar, Value};
use crate::event::EXACT_INTEGERS;

/// The entries of one tensor, as an event gives them.
#[derive(Clone)]
pub(crate) struct Tensor<V> {
    pub(super) values: Vec<V>,
    rank: usize,
    /// The dimensions of one entry after another.
    dims: Vec<usize>,
    /// Where each entry's values start, and where the last one's end.
    bounds: Vec<usize>,
    pub(crate) is_list: bool,
}

impl<V: Value> Tensor<V> {
    /// Reads one entry of `shape`, which has -1 for a variable dimension, or a list of entries.
    pub(crate) fn read<'de, D: Deserializer<'de>>(
        shape: &[i64],
        from: D,
    ) -> Result<Self, D::Error> {
        let rank = shape.len();
        let mut nesting = Nesting {
            shape,
            values: Vec::new(),
            lengths: vec![Vec::new(); rank + 1],
            value_depth: None,
        };
        Level(&mut nesting, 0).deserialize(from)?;
        let entries = nesting
            .entries()
            .map_err(|found| nesting.misshapen(&found))?;
        let mut bounds = vec![0];
        for index in 0..entries.len {
            let dims = &entries.dims[index * rank..][..rank];
            bounds.push(bounds[index] + dims.iter().product::<usize>());
        }
        // An empty list in a value's place is counted above, but holds nothing.
        if bounds[entries.len] != nesting.values.len() {
            return Err(de::Error::custom("the lists are of uneven depth"));
        }
        Ok(Self {
            values: nesting.values,
            rank,
            dims: entries.dims,
            bounds,
            is_list: entries.is_list,
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The dimensions and the elements of an entry.
    #[track_caller]
    pub(crate) fn entry(&self, index: usize) -> (&[usize], &[V]) {
        let values = &self.values[self.bounds[index]..self.bounds[index + 1]];
        (&self.dims[index * self.rank..][..self.rank], values)
    }
}

/// Nested lists as they were written, before they are compared with the shape.
struct Nesting<'s, V> {
    shape: &'s [i64],
    values: Vec<V>,
    /// For each depth, the length of each list there.
    lengths: Vec<Vec<usize>>,
    /// How many lists enclose each value.
    value_depth: Option<usize>,
}

/// The entries that a [`Nesting`] holds.
struct Entries {
    len: usize,
    is_list: bool,
    /// The dimensions of one entry after another.
    dims: Vec<usize>,
}

/// What was found in the place of the shape.
#[derive(Debug, thiserror::Error)]
enum Found {
    #[error("a single value")]
    SingleValue,
    #[error("shape {0:?}")]
    Shape(Vec<usize>),
    #[error("lists of uneven depth")]
    UnevenDepth,
    #[error("lists that are nested deeper")]
    Deeper,
    #[error("null")]
    Null,
    #[error("a list of {len} where dimension {depth} has {size}{place}")]
    Length {
        len: usize,
        depth: usize,
        size: usize,
        /// Names the entry, if there is a list of them.
        place: String,
    },
}

impl<V> Nesting<'_, V> {
    /// One entry if the lists can be read as one, and otherwise a list of entries.
    fn entries(&self) -> Result<Entries, Found> {
        let rank = self.shape.len();
        if self.value_depth == Some(0) && self.shape.iter().all(|&size| size == 1) {
            return Ok(Entries {
                len: 1,
                is_list: false,
                dims: vec![1; rank],
            });
        }
        match self.value_depth {
            None if self.lengths[rank].is_empty() => self.cut(false).or_else(|_| self.cut(true)),
            None => self.cut(true),
            Some(depth) if depth >= rank => self.cut(depth > rank),
            Some(0) => Err(Found::SingleValue),
            Some(depth) => {
                let first = self.lengths[..depth].iter().map(|level| level[0]);
                Err(Found::Shape(first.collect()))
            }
        }
    }

    fn cut(&self, is_list: bool) -> Result<Entries, Found> {
        let rank = self.shape.len();
        let skipped = usize::from(is_list);
        let len = if is_list { self.lengths[0][0] } else { 1 };
        let mut levels: Vec<_> = self.lengths[skipped..].iter().map(Vec::as_slice).collect();
        if !is_list && !levels[rank].is_empty() {
            return Err(Found::UnevenDepth);
        }
        let mut dims = Vec::with_capacity(len * rank);
        for entry in 0..len {
            let mut lists = 1;
            for (depth, level) in levels[..rank].iter_mut().enumerate() {
                let own = level.split_off(..lists).ok_or(Found::UnevenDepth)?;
                let fixed = usize::try_from(self.shape[depth]).ok();
                let size = fixed.or(own.first().copied()).unwrap_or(0);
                if let Some(&len) = own.iter().find(|&&len| len != size) {
                    let place = is_list.then(|| format!(" in entry {entry}"));
                    let place = place.unwrap_or_default();
                    return Err(Found::Length {
                        len,
                        depth,
                        size,
                        place,
                    });
                }
                dims.push(size);
                lists *= size;
            }
        }
        Ok(Entries { len, is_list, dims })
    }

    fn expected(&self) -> String {
        format!("shape {:?} or a list of such entries", self.shape)
    }

    #[cold]
    fn misshapen<E: de::Error>(&self, found: &Found) -> E {
        E::custom(format_args!("expected {}, found {found}", self.expected()))
    }
}

/// Reads one list or value, at a depth.
struct Level<'a, 's, V>(&'a mut Nesting<'s, V>, usize);

impl<V: Value> Level<'_, '_, V> {
    #[inline]
    fn push<E: de::Error>(self, scalar: Scalar<'_>, found: Unexpected<'_>) -> Result<(), E> {
        let Self(nesting, depth) = self;
        if *nesting.value_depth.get_or_insert(depth) != depth {
            return Err(nesting.misshapen(&Found::UnevenDepth));
        }
        let value = V::read(scalar).ok_or_else(|| E::invalid_value(found, &V::EXPECTED))?;
        nesting.values.push(value);
        Ok(())
    }
}

impl<'de, V: Value> DeserializeSeed<'de> for Level<'_, '_, V> {
    type Value = ();

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if V::IS_INTEGER {
            deserializer.deserialize_newtype_struct(EXACT_INTEGERS, self)
        } else {
            deserializer.deserialize_any(self)
        }
    }
}

impl<'de, V: Value> Visitor<'de> for Level<'_, '_, V> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.expected())
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<(), D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let Self(nesting, depth) = self;
        if depth > nesting.shape.len() {
            return Err(nesting.misshapen(&Found::Deeper));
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
            return Err(self.0.misshapen(&Found::Null));
        }
        self.push(Scalar::Null, Unexpected::Other("null"))
    }

    /// The null of a column, which unlike that of JSON never stands for NaN.
    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        Err(self.0.misshapen(&Found::Null))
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
