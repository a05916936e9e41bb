//! Reads nested lists into a flat buffer, and works out which entries they hold.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Unexpected, Visitor};

use super::Text;
use super::value::{Scalar, Value};
use crate::event::{EXACT_INTEGERS, TEXT_CELL, TEXT_CELLS};

const UNEVEN: &str = "lists of uneven depth";

/// The entries of one tensor, as an event gives them.
#[derive(Clone)]
pub(crate) struct Tensor<V> {
    pub(super) values: Vec<V>,
    pub(super) rank: usize,
    /// The dimensions of one entry after another.
    pub(super) dims: Vec<usize>,
    /// Where each entry's values start, and where the last one's end.
    pub(super) bounds: Vec<usize>,
    pub(crate) is_list: bool,
}

impl<V: Value> Tensor<V> {
    /// Reads one entry of `shape`, which has -1 for a variable dimension, or a list of entries.
    /// Lists with no values could be either, unless `is_list` tells.
    pub(crate) fn read<'de, D: Deserializer<'de>>(
        shape: &[i64],
        is_list: Option<bool>,
        from: D,
    ) -> Result<Self, D::Error> {
        let mut nesting = Nesting {
            shape,
            values: Vec::new(),
            lengths: vec![Vec::new(); shape.len() + 1],
            value_depth: None,
        };
        let holds_text = V::read(Scalar::Bytes(&[])).is_some();
        if holds_text {
            let is_single = shape.iter().all(|&size| size == 1);
            let name = if is_single { TEXT_CELL } else { TEXT_CELLS };
            from.deserialize_newtype_struct(name, Level(&mut nesting, 0))?;
        } else {
            Level(&mut nesting, 0).deserialize(from)?;
        }
        let mut tensor = nesting.entries(is_list)?;
        tensor.values = nesting.values;
        // An empty list in a value's place is counted in the bounds, but holds nothing.
        if tensor.bounds[tensor.len()] != tensor.values.len() {
            return Err(de::Error::custom("the lists are of uneven depth"));
        }
        Ok(tensor)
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

impl<V> Nesting<'_, V> {
    /// One entry if the lists can be read as one, and otherwise a list of entries. The tensor does
    /// not have its values yet.
    fn entries<E: de::Error>(&self, is_list: Option<bool>) -> Result<Tensor<V>, E> {
        let rank = self.shape.len();
        match self.value_depth {
            Some(0) if self.shape.iter().all(|&size| size == 1) => Ok(Tensor {
                values: Vec::new(),
                rank,
                dims: vec![1; rank],
                bounds: vec![0, 1],
                is_list: false,
            }),
            Some(0) => Err(self.misshapen("a single value")),
            Some(depth) if depth >= rank => self.cut(depth > rank),
            Some(depth) => {
                let first: Vec<_> = self.lengths[..depth].iter().map(|level| level[0]).collect();
                Err(self.misshapen(&format!("shape {first:?}")))
            }
            None if self.lengths[rank].is_empty() => match is_list {
                Some(is_list) => self.cut(is_list),
                None => self.cut::<E>(false).or_else(|_| self.cut(true)),
            },
            None => self.cut(true),
        }
    }

    fn cut<E: de::Error>(&self, is_list: bool) -> Result<Tensor<V>, E> {
        let rank = self.shape.len();
        let uneven = || self.misshapen(UNEVEN);
        let skipped = usize::from(is_list);
        let len = if is_list { self.lengths[0][0] } else { 1 };
        let mut levels: Vec<_> = self.lengths[skipped..].iter().map(Vec::as_slice).collect();
        if !is_list && !levels[rank].is_empty() {
            return Err(uneven());
        }
        let (mut dims, mut bounds) = (Vec::with_capacity(len * rank), vec![0; len + 1]);
        for entry in 0..len {
            // The entry's lists at each depth, and in the end its values.
            let mut count = 1;
            for (depth, level) in levels[..rank].iter_mut().enumerate() {
                let own = level.split_off(..count).ok_or_else(uneven)?;
                let fixed = usize::try_from(self.shape[depth]).ok();
                let size = fixed.or(own.first().copied()).unwrap_or(0);
                if let Some(other) = own.iter().find(|&&other| other != size) {
                    let found = format!("a list of {other} where dimension {depth} has {size}");
                    let place = is_list.then(|| format!(" in entry {entry}"));
                    return Err(self.misshapen(&(found + &place.unwrap_or_default())));
                }
                dims.push(size);
                count *= size;
            }
            bounds[entry + 1] = bounds[entry] + count;
        }
        Ok(Tensor {
            values: Vec::new(),
            rank,
            dims,
            bounds,
            is_list,
        })
    }

    fn expected(&self) -> String {
        format!("shape {:?} or a list of such entries", self.shape)
    }

    #[cold]
    fn misshapen<E: de::Error>(&self, found: &str) -> E {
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
            return Err(nesting.misshapen(UNEVEN));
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
            return Err(nesting.misshapen("lists that are nested deeper"));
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
            return Err(self.0.misshapen("null"));
        }
        self.push(Scalar::Null, Unexpected::Other("null"))
    }

    /// The null of a column, which unlike that of JSON never stands for NaN.
    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        Err(self.0.misshapen("null"))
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
