//! An Arrow array in the few forms that matter to an event, so that reading a value casts nothing.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::MILLISECONDS_IN_DAY;
use arrow_array::types::{Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type};
use arrow_array::{Array, ArrayRef, GenericListViewArray, OffsetSizeTrait};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow_schema::DataType;
use half::f16;

use super::selection::{Pick, Picks};

/// Clones share the values.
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
    /// Its items are records of a key and a value.
    Map(List),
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
    pub(super) ranges: Arc<[Range<usize>]>,
    pub(super) items: Box<Node>,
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
        Self {
            nulls: array
                .nulls()
                .filter(|nulls| nulls.null_count() > 0)
                .cloned(),
            values: Values::new(array),
        }
    }

    /// Columns of one name become one, with the members of all their records.
    pub(super) fn record<'a>(
        columns: impl IntoIterator<Item = (&'a String, &'a ArrayRef)>,
    ) -> Result<Self, String> {
        let mut members = Vec::new();
        for (name, array) in columns {
            add_member(&mut members, name.clone(), Self::new(array))?;
        }
        Ok(Values::Record(members).into())
    }

    /// The values that `pick` takes from this record, or `None` if they are not there.
    pub(super) fn select(&self, pick: &Pick) -> Option<Self> {
        match pick {
            Pick::Column { name, members } => self.member(name)?.narrow(members.as_ref()),
            Pick::Record(picks) => Some(Values::Record(self.select_all(picks)?).into()),
            Pick::Gathered(picks) => {
                let gather = |(field, pick): &(String, Pick)| {
                    let (Pick::Column { name, .. }, Self { nulls, values }) =
                        (pick, self.select(pick)?)
                    else {
                        return None;
                    };
                    let Values::List(list) = values else {
                        return None;
                    };
                    let (field, column) = (field.clone(), name.clone());
                    Some(Gathered {
                        field,
                        column,
                        nulls,
                        list,
                    })
                };
                Some(Values::Gathered(picks.iter().map(gather).collect::<Option<_>>()?).into())
            }
        }
    }

    fn select_all(&self, picks: &Picks) -> Option<Vec<(String, Self)>> {
        let select = |(field, pick): &(String, Pick)| Some((field.clone(), self.select(pick)?));
        picks.iter().map(select).collect()
    }

    fn member(&self, name: &str) -> Option<&Self> {
        let Values::Record(members) = &self.values else {
            return None;
        };
        members
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, node)| node)
    }

    /// Gives the records within any lists these members, if there is a choice of them.
    fn narrow(&self, members: Option<&Picks>) -> Option<Self> {
        let values = match (&self.values, members) {
            (_, None) => self.values.clone(),
            (Values::List(list), _) => Values::List(List {
                ranges: Arc::clone(&list.ranges),
                items: Box::new(list.items.narrow(members)?),
            }),
            (_, Some(picks)) => Values::Record(self.select_all(picks)?),
        };
        let nulls = self.nulls.clone();
        Some(Self { nulls, values })
    }

    fn merge(&mut self, other: Self) -> Result<(), String> {
        match (&mut self.values, other.values) {
            (Values::List(own), Values::List(other)) if own.ranges == other.ranges => {
                own.items.merge(*other.items)
            }
            (Values::List(_), _) => Err("the members of one list differ in length".to_owned()),
            (Values::Record(own), Values::Record(others)) => {
                (others.into_iter()).try_for_each(|(name, node)| add_member(own, name, node))
            }
            _ => Ok(()),
        }
    }
}

fn add_member(members: &mut Vec<(String, Node)>, name: String, node: Node) -> Result<(), String> {
    if let Some((_, own)) = members.iter_mut().find(|(own, _)| *own == name) {
        return own.merge(node);
    }
    members.push((name, node));
    Ok(())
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
            T::Decimal32(_, scale) => {
                Self::decimals(array.as_primitive::<Decimal32Type>().values(), *scale)
            }
            T::Decimal64(_, scale) => {
                Self::decimals(array.as_primitive::<Decimal64Type>().values(), *scale)
            }
            T::Decimal128(_, scale) => {
                Self::decimals(array.as_primitive::<Decimal128Type>().values(), *scale)
            }
            T::Decimal256(_, scale) => {
                let wide = array.as_primitive::<Decimal256Type>().iter();
                let digits = wide.map(|digits| digits.unwrap_or_default().to_i128());
                match digits.collect::<Option<Vec<_>>>() {
                    Some(digits) => Self::decimals(&digits, *scale),
                    None => Self::Unreadable(array.data_type().clone()),
                }
            }
            T::List(_) => {
                let list = array.as_list::<i32>();
                Self::List(List::by_offsets(list.offsets(), list.values()))
            }
            T::LargeList(_) => {
                let list = array.as_list::<i64>();
                Self::List(List::by_offsets(list.offsets(), list.values()))
            }
            T::ListView(_) => Self::List(List::by_views(array.as_list_view::<i32>())),
            T::LargeListView(_) => Self::List(List::by_views(array.as_list_view::<i64>())),
            T::FixedSizeList(_, size) => {
                let size = size.as_usize();
                let ranges = (0..array.len()).map(|row| row * size..(row + 1) * size);
                Self::List(List::new(ranges, array.as_fixed_size_list().values()))
            }
            T::Struct(fields) => {
                let members = fields.iter().zip(array.as_struct().columns());
                Self::Record(
                    members
                        .map(|(field, array)| (field.name().clone(), Node::new(array)))
                        .collect(),
                )
            }
            T::Map(..) => {
                let map = array.as_map();
                let entries: ArrayRef = Arc::new(map.entries().clone());
                Self::Map(List::by_offsets(map.offsets(), &entries))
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

impl Numbers {
    /// A date is the count of its days, and a time or a duration that of its units.
    fn new(array: &ArrayRef) -> Option<Self> {
        use DataType as T;
        fn values<N: ArrowNativeType>(array: &ArrayRef) -> ScalarBuffer<N> {
            let data = array.to_data();
            ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
        }
        Some(match array.data_type() {
            T::Int8 => Self::I8(values(array)),
            T::Int16 => Self::I16(values(array)),
            T::Int32 | T::Date32 | T::Time32(_) => Self::I32(values(array)),
            T::Date64 => Self::I64(
                values::<i64>(array)
                    .iter()
                    .map(|time| time.div_euclid(MILLISECONDS_IN_DAY))
                    .collect(),
            ),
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
    fn new(ranges: impl Iterator<Item = Range<usize>>, items: &ArrayRef) -> Self {
        Self {
            ranges: ranges.collect(),
            items: Box::new(Node::new(items)),
        }
    }

    fn by_offsets<O: OffsetSizeTrait>(offsets: &[O], items: &ArrayRef) -> Self {
        let range = |ends: &[O]| ends[0].as_usize()..ends[1].as_usize();
        Self::new(offsets.windows(2).map(range), items)
    }

    fn by_views<O: OffsetSizeTrait>(list: &GenericListViewArray<O>) -> Self {
        let range = |(start, len): (&O, &O)| start.as_usize()..start.as_usize() + len.as_usize();
        Self::new(
            list.offsets().iter().zip(list.sizes()).map(range),
            list.values(),
        )
    }
}
