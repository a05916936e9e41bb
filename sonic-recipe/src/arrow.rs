//! Events as Arrow's arrays, and their values as columns.

use std::rc::Rc;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, GenericListArray, OffsetSizeTrait};
use arrow_schema::DataType;
use bytes::Bytes;
use sonic_schema::recipe::{CollectionId, Kind};

use crate::column::{Column, Span, Values, map, row};

/// Consecutive events, as the arrays that an [`Evaluator`](crate::Evaluator) reads.
#[derive(Clone)]
pub struct Events {
    /// For each of the evaluator's reads, the file's column. It may lack the other members.
    pub arrays: Vec<ArrayRef>,
    /// How many events there are, and so how many rows each array has.
    pub len: usize,
}

/// What a recipe makes of a column of this type.
#[must_use]
pub fn kind_of(datatype: &DataType) -> Kind {
    use DataType as T;
    match datatype {
        T::Null => Kind::Unknown,
        T::Boolean => Kind::Bool,
        T::Utf8 | T::LargeUtf8 | T::Utf8View | T::Binary | T::LargeBinary | T::BinaryView => {
            Kind::Text
        }
        T::List(item) | T::LargeList(item) => Kind::List(kind_of(item.data_type()).into(), None),
        T::FixedSizeList(item, len) => {
            Kind::List(kind_of(item.data_type()).into(), (*len).try_into().ok())
        }
        T::Struct(members) => Kind::Record(
            members
                .iter()
                .map(|own| (own.name().clone(), kind_of(own.data_type())))
                .collect(),
        ),
        T::Dictionary(_, value) if !value.is_nested() => kind_of(value),
        other if other.is_integer() => Kind::Integer,
        other if other.is_floating() => Kind::Float,
        other => Kind::Other(other.to_string()),
    }
}

/// Only the items that the lists of an array span.
fn items(array: &dyn Array) -> Option<ArrayRef> {
    fn spanned<O: OffsetSizeTrait>(array: &GenericListArray<O>) -> ArrayRef {
        let [first, last] = [0, array.len()].map(|end| array.value_offsets()[end].as_usize());
        array.values().slice(first, last - first)
    }
    Some(match array.data_type() {
        DataType::List(_) => spanned(array.as_list::<i32>()),
        DataType::LargeList(_) => spanned(array.as_list::<i64>()),
        _ => {
            let array = array.as_fixed_size_list_opt()?;
            let len = usize::try_from(array.value_length()).ok()?;
            array.values().slice(0, len * array.len())
        }
    })
}

/// Where the lists of an array are among its [`items`], of which there are `total`.
fn spans(array: &dyn Array, total: usize) -> Rc<[Span]> {
    fn between<O: OffsetSizeTrait>(offsets: &[O]) -> Rc<[Span]> {
        let place = |offset: O| row((offset - offsets[0]).as_usize());
        let span = |(&start, &end)| Span {
            start: place(start),
            end: place(end),
        };
        offsets.iter().zip(&offsets[1..]).map(span).collect()
    }
    match array.data_type() {
        DataType::List(_) => between(array.as_list::<i32>().value_offsets()),
        DataType::LargeList(_) => between(array.as_list::<i64>().value_offsets()),
        _ => Span::all(std::iter::repeat_n(total / array.len().max(1), array.len())),
    }
}

/// A member of the records in an array, through any lists.
pub(crate) fn member(array: &ArrayRef, name: &str) -> Option<ArrayRef> {
    match items(array) {
        Some(items) => member(&items, name),
        None => array.as_struct_opt()?.column_by_name(name).cloned(),
    }
}

/// The values of an array. Any records in it are those of `records`, in their order.
pub(crate) fn column(array: &ArrayRef, records: Option<CollectionId>) -> Column {
    fn texts<'a, T: AsRef<[u8]> + ?Sized + 'a>(
        texts: impl IntoIterator<Item = Option<&'a T>>,
    ) -> Values {
        let copy = |text: Option<&T>| {
            text.map_or_else(Bytes::new, |own| Bytes::copy_from_slice(own.as_ref()))
        };
        Values::Text(texts.into_iter().map(copy).collect())
    }
    let values = match array.data_type() {
        DataType::Boolean => Values::Bool(array.as_boolean().values().iter().collect()),
        kind if kind.is_integer() || kind.is_floating() => Values::Stored(Arc::clone(array)),
        DataType::Utf8 => texts(array.as_string::<i32>()),
        DataType::LargeUtf8 => texts(array.as_string::<i64>()),
        DataType::Utf8View => texts(array.as_string_view()),
        DataType::Binary => texts(array.as_binary::<i32>()),
        DataType::LargeBinary => texts(array.as_binary::<i64>()),
        DataType::BinaryView => texts(array.as_binary_view()),
        DataType::Struct(_) => Column::records(records.unwrap_or_default(), array.len()).values,
        DataType::Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
            let array = array.as_any_dictionary();
            let rows = map(&array.normalized_keys(), |&key| row(key));
            column(array.values(), records).take(&rows).values
        }
        _ => match items(array) {
            Some(items) => Values::List(spans(array, items.len()), column(&items, records).into()),
            None => Values::Null(array.len()),
        },
    };
    let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
    let nulls: Option<Rc<[bool]>> =
        nulls.map(|nulls| nulls.iter().map(|is_valid| !is_valid).collect());
    Column::from(values).or_null(nulls.as_ref())
}
