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

use sonic_client::by_datatype;

pub use self::argument::{Argument, Arguments};
pub(crate) use self::by_feature::ByFeature;
pub(crate) use self::by_name::ByName;
#[cfg(feature = "recipe")]
pub(crate) use self::names::lasting;
pub(crate) use self::results::Results;
pub use self::results::Scores;
use crate::columnar::Table;
use crate::event::Seed;

/// The event of each row, or why it is a bad one.
fn each_row<E>(table: &Table, rows: Range<usize>, seed: impl Seed<E>) -> Vec<Result<E, String>> {
    let read = |row| table.event(row, seed).map_err(|own| own.to_string());
    rows.map(read).collect()
}
