//! An Arrow array in the few forms that matter to an event, so that reading a value casts nothing.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::MILLISECONDS_IN_DAY;
use arrow_array::types::Decimal256Type;
use arrow_array::{Array, ArrayRef, GenericListViewArray, OffsetSizeTrait};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::DataType;
use half::f16;

use crate::event::{Problem, Result};

/// An array's values, which clones share.
#[derive(Clone)]
pub(super) struct Node {
    /// `None` if nothing is null.
    pub(super) nulls: Option<NullBuffer>,
    pub(super) values: Values,
}

#[derive(Clone)]
pub(super) enum Values {
    Null,
    Bool(BooleanBuffer),
    Numbers(Numbers),
    /// The digits, and how many of them follow the point.
    Decimals(ScalarBuffer<i128>, i8),
    /// An array of strings or bytes.
    Text(ArrayRef),
    List(List),
    Record(Vec<(String, Node)>),
    /// A list of records, held as one list for each member.
    Gathered(Vec<Gathered>),
    /// A vector, held as one column for each element.
    Stacked(Vec<Node>),
    /// A list of vectors, held as one list for each element.
    Zipped(Vec<Gathered>),
    /// A list of each map's keys, and the values in the same places.
    Map(List, Box<Node>),
    /// Each value's index among the distinct ones.
    Dictionary(Arc<[usize]>, Box<Node>),
    Unreadable(DataType),
}

#[derive(Clone)]
pub(super) enum Numbers {
    I8(ScalarBuffer<i8>),
    I16(ScalarBuffer<i16>),
    I32(ScalarBuffer<i32>),
    I64(ScalarBuffer<i64>),
    U8(ScalarBuffer<u8>),
    U16(ScalarBuffer<u16>),
    U32(ScalarBuffer<u32>),
    U64(ScalarBuffer<u64>),
    F16(ScalarBuffer<f16>),
    F32(ScalarBuffer<f32>),
    F64(ScalarBuffer<f64>),
}

#[derive(Clone)]
pub(super) struct List {
    /// Where each list is among the items.
    pub(super) ranges: Ranges,
    pub(super) items: Box<Node>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Ranges {
    /// The usual forms, which are shared with the array.
    Offsets(OffsetBuffer<i32>),
    LargeOffsets(OffsetBuffer<i64>),
    Any(Arc<[Range<usize>]>),
}

impl Ranges {
    #[inline]
    pub(super) fn of(&self, list: usize) -> Range<usize> {
        match self {
            Self::Offsets(all) => all[list].as_usize()..all[list + 1].as_usize(),
            Self::LargeOffsets(all) => all[list].as_usize()..all[list + 1].as_usize(),
            Self::Any(all) => all[list].clone(),
        }
    }
}

#[derive(Clone)]
pub(super) struct Gathered {
    pub(super) field: String,
    pub(super) column: String,
    pub(super) nulls: Option<NullBuffer>,
    pub(super) list: List,
}

impl Node {
    pub(super) fn new(array: &ArrayRef) -> Self {
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        Self {
            nulls: nulls.cloned(),
            values: Values::new(array),
        }
    }

    /// Columns of one name become one, with the members of all their records.
    pub(super) fn record<'a>(
        columns: impl IntoIterator<Item = (&'a String, ArrayRef)>,
    ) -> Result<Self> {
        let members = (columns.into_iter()).map(|(name, array)| (name.clone(), Self::new(&array)));
        let mut record = Self::from(Values::Record(Vec::new()));
        record.merge(Values::Record(members.collect()).into())?;
        Ok(record)
    }

    pub(super) fn member(&self, name: &str) -> Option<&Self> {
        let Values::Record(members) = &self.values else {
            return None;
        };
        let found = members.iter().find(|(own, _)| own == name);
        found.map(|(_, node)| node)
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        match (&mut self.values, other.values) {
            (Values::List(own), Values::List(other)) if own.ranges == other.ranges => {
                own.items.merge(*other.items)?;
            }
            (Values::List(_), _) => {
                return Err(Problem::new("the members of one list differ in length"));
            }
            (Values::Record(members), Values::Record(others)) => {
                for (name, other) in others {
                    match members.iter_mut().find(|(own, _)| *own == name) {
                        Some((_, own)) => own.merge(other)?,
                        None => members.push((name, other)),
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl From<Values> for Node {
    fn from(values: Values) -> Self {
        Self {
            nulls: None,
            values,
        }
    }
}

impl Values {
    fn new(array: &ArrayRef) -> Self {
        use DataType as T;
        match array.data_type() {
            T::Null => Self::Null,
            T::Boolean => Self::Bool(array.as_boolean().values().clone()),
            T::Utf8
            | T::LargeUtf8
            | T::Utf8View
            | T::Binary
            | T::LargeBinary
            | T::BinaryView
            | T::FixedSizeBinary(_) => Self::Text(Arc::clone(array)),
            T::Decimal32(_, scale) => Self::decimals(&values::<i32>(array), *scale),
            T::Decimal64(_, scale) => Self::decimals(&values::<i64>(array), *scale),
            T::Decimal128(_, scale) => Self::Decimals(values(array), *scale),
            T::Decimal256(_, scale) => {
                let wide = array.as_primitive::<Decimal256Type>().iter();
                let digits = wide.map(|digits| digits.unwrap_or_default().to_i128());
                match digits.collect() {
                    Some(digits) => Self::Decimals(digits, *scale),
                    None => Self::Unreadable(array.data_type().clone()),
                }
            }
            T::List(_) => {
                let lists = array.as_list();
                Self::List(List::new(
                    Ranges::Offsets(lists.offsets().clone()),
                    lists.values(),
                ))
            }
            T::LargeList(_) => {
                let lists = array.as_list();
                Self::List(List::new(
                    Ranges::LargeOffsets(lists.offsets().clone()),
                    lists.values(),
                ))
            }
            T::ListView(_) => Self::List(List::by_views(array.as_list_view::<i32>())),
            T::LargeListView(_) => Self::List(List::by_views(array.as_list_view::<i64>())),
            T::FixedSizeList(_, size) => {
                let size = size.as_usize();
                let ranges = (0..array.len()).map(|row| row * size..(row + 1) * size);
                Self::List(List::new(
                    Ranges::Any(ranges.collect()),
                    array.as_fixed_size_list().values(),
                ))
            }
            T::Struct(fields) => {
                let names = fields.iter().map(|field| field.name().clone());
                let members = array.as_struct().columns().iter().map(Node::new);
                Self::Record(names.zip(members).collect())
            }
            T::Map(..) => {
                let map = array.as_map();
                let keys = List::new(Ranges::Offsets(map.offsets().clone()), map.keys());
                Self::Map(keys, Box::new(Node::new(map.values())))
            }
            T::Dictionary(..) => match array.as_any_dictionary() {
                all_null if all_null.values().is_empty() => Self::Null,
                dictionary => {
                    let distinct = Box::new(Node::new(dictionary.values()));
                    Self::Dictionary(dictionary.normalized_keys().into(), distinct)
                }
            },
            other => {
                Numbers::new(array).map_or_else(|| Self::Unreadable(other.clone()), Self::Numbers)
            }
        }
    }

    fn decimals<T: Copy + Into<i128>>(digits: &[T], scale: i8) -> Self {
        Self::Decimals(digits.iter().map(|&digits| digits.into()).collect(), scale)
    }
}

/// The buffer of an array whose values are stored as `N`, whatever they mean.
fn values<N: ArrowNativeType>(array: &ArrayRef) -> ScalarBuffer<N> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

impl Numbers {
    /// A date is the count of its days, and a time or a duration that of its units.
    fn new(array: &ArrayRef) -> Option<Self> {
        use DataType as T;
        Some(match array.data_type() {
            T::Int8 => Self::I8(values(array)),
            T::Int16 => Self::I16(values(array)),
            T::Int32 | T::Date32 | T::Time32(_) => Self::I32(values(array)),
            T::Date64 => {
                let days = |time: &i64| time.div_euclid(MILLISECONDS_IN_DAY);
                Self::I64(values(array).iter().map(days).collect())
            }
            T::Int64 | T::Time64(_) | T::Timestamp(..) | T::Duration(_) => Self::I64(values(array)),
            T::UInt8 => Self::U8(values(array)),
            T::UInt16 => Self::U16(values(array)),
            T::UInt32 => Self::U32(values(array)),
            T::UInt64 => Self::U64(values(array)),
            T::Float16 => Self::F16(values(array)),
            T::Float32 => Self::F32(values(array)),
            T::Float64 => Self::F64(values(array)),
            _ => return None,
        })
    }
}

impl List {
    fn new(ranges: Ranges, items: &ArrayRef) -> Self {
        Self {
            ranges,
            items: Box::new(Node::new(items)),
        }
    }

    fn by_views<O: OffsetSizeTrait>(list: &GenericListViewArray<O>) -> Self {
        let range = |(start, len): (&O, &O)| start.as_usize()..start.as_usize() + len.as_usize();
        let ranges = list.offsets().iter().zip(list.sizes()).map(range);
        Self::new(Ranges::Any(ranges.collect()), list.values())
    }
}
