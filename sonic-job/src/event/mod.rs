//! What every format has in common: the fields of the event's type, and how values fill them.

#[cfg(feature = "host")]
mod describe;
mod field;
mod key;
mod number;
mod probe;
mod problem;

use std::convert::Infallible;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Visitor};

pub(crate) use self::field::{Field, Kind};
pub(crate) use self::key::Key;
pub(crate) use self::number::{
    DENSE_INTEGERS_END, EXACT_COPY, EXACT_DOUBLE, EXACT_INTEGERS, FITTING_SINGLE, Number,
    visit_integer,
};
pub(crate) use self::problem::{Problem, shortened};

/// Reads an event as an `E`: the `PhantomData` of a type, or a value that knows the fields at run time.
pub(crate) trait Seed<E>: for<'de> DeserializeSeed<'de, Value = E> + Copy {}

impl<E, S: for<'de> DeserializeSeed<'de, Value = E> + Copy> Seed<E> for S {}

/// Fails with a description of the value that `found` holds.
#[cold]
pub(crate) fn mismatch<'de, T>(
    found: impl Deserializer<'de, Error = Problem>,
    expected: &'static str,
) -> Result<T, Problem> {
    struct Refuse(&'static str);

    impl Visitor<'_> for Refuse {
        type Value = Infallible;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }
    }
    (found.deserialize_any(Refuse(expected))).map(|never| match never {})
}
