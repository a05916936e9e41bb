//! The recipe of a model that has none: each input, or each named feature, comes from the column of
//! its name, and a result has every output. A scaffold that nobody has edited does the same.

mod argument;
mod by_feature;
mod by_name;
mod fit;
mod jets;
mod names;
mod results;
mod tensors;

use std::ops::Range;

pub use self::argument::{Argument, Arguments};
pub(crate) use self::by_feature::ByFeature;
pub(crate) use self::by_name::ByName;
#[cfg(feature = "recipe")]
pub(crate) use self::names::lasting;
pub(crate) use self::results::Results;
pub use self::results::Scores;
use crate::columnar::Table;
use crate::event::Seed;

/// Evaluates `$plain` with `$E` as the Rust type of a datatype, or else `$text`.
macro_rules! by_datatype {
    ($datatype:expr, |$E:ident| $plain:expr, $text:expr) => {
        by_datatype!($datatype, $E, $plain, $text; Bool bool, Uint8 u8, Uint16 u16, Uint32 u32,
            Uint64 u64, Int8 i8, Int16 i16, Int32 i32, Int64 i64, Fp16 half::f16, Bf16 half::bf16,
            Fp32 f32, Fp64 f64)
    };
    ($datatype:expr, $E:ident, $plain:expr, $text:expr; $($variant:ident $type:ty),*) => {
        match $datatype {
            $(sonic_client::Datatype::$variant => {
                type $E = $type;
                $plain
            })*
            _ => $text,
        }
    };
}

use by_datatype;

/// The event of each row, or why it is a bad one.
fn each_row<E>(table: &Table, rows: Range<usize>, seed: impl Seed<E>) -> Vec<Result<E, String>> {
    let read = |row| table.event(row, seed).map_err(|own| own.to_string());
    rows.map(read).collect()
}
