//! What every format has in common: the fields of the event's type, and how values fill them.

mod choice;
mod describe;
mod field;
mod key;
mod number;
mod probe;
mod problem;

use std::convert::Infallible;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Visitor};

#[cfg(feature = "recipe")]
pub(crate) use self::choice::ColumnPath;
pub(crate) use self::choice::{Chooser, Fit, TextStart};
pub(crate) use self::field::{BindError, Field, Kind};
pub(crate) use self::key::Key;
pub(crate) use self::number::{
    DENSE_INTEGERS_END, EXACT_COPY, EXACT_DOUBLE, EXACT_INTEGERS, FITTING_SINGLE, Number,
    visit_integer,
};
pub(crate) use self::problem::{Problem, Result, shortened};

/// The name of the newtype by which a field that takes any value says that a cell of CSV is text.
pub(crate) const TEXT_CELL: &str = "$sonic::TextCell";

/// As [`TEXT_CELL`], for a field of several texts, which one cell gives as a list.
pub(crate) const TEXT_CELLS: &str = "$sonic::TextCells";

/// Why a file's columns do not fit an event that is a list or a single value.
pub(crate) const NOT_ONE_COLUMN: &str = "the event is one value and not a record, so the file must have one column beside those to keep";

/// Reads an event as an `E`: the `PhantomData` of a type, or a value that knows the fields at run time.
pub(crate) trait Seed<E>: for<'de> DeserializeSeed<'de, Value = E> + Copy {}

impl<E, S: for<'de> DeserializeSeed<'de, Value = E> + Copy> Seed<E> for S {}

/// Implements methods of a deserializer that all do the same. `integers` names the ten of its kind.
macro_rules! alike {
    (integers => $($body:tt)*) => {
        alike! {
            deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
            deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
            => $($body)*
        }
    };
    ($($method:ident($($ignored:ty),*))* => |$this:ident, $visitor:ident| $body:expr) => {$(
        #[inline]
        fn $method<V>($this, $(_: $ignored,)* $visitor: V) -> Result<V::Value, Self::Error>
        where
            V: Visitor<'de>,
        {
            $body
        }
    )*};
}

pub(crate) use alike;

/// Fails with a description of the value that `found` holds.
#[cold]
pub(crate) fn mismatch<'de, T>(
    found: impl Deserializer<'de, Error = Problem>,
    expected: &'static str,
) -> Result<T> {
    struct Refuse(&'static str);

    impl Visitor<'_> for Refuse {
        type Value = Infallible;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }
    }
    (found.deserialize_any(Refuse(expected))).map(|never| match never {})
}
