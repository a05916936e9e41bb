//! Finds the kept lists that make a collection, as `Jet_pt` and `Jet_eta` do.
//!
//! A friend tree gives those one counter. Only the values can show that their lengths agree.

use std::collections::{BTreeMap, BTreeSet};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, FieldRef};

use crate::columnar::Column;
use crate::product::Datum;

#[derive(Default)]
pub(crate) struct Collections {
    /// The prefixes whose lists have differed in length, from each other or from a kept counter.
    uneven: BTreeSet<String>,
}

impl Collections {
    /// The first `kept` columns of the batch are the input's.
    pub(crate) fn include(&mut self, batch: &RecordBatch, kept: usize) {
        let columns = || (batch.schema_ref().fields().iter().zip(batch.columns())).take(kept);
        let mut known = BTreeMap::new();
        for (field, array) in columns() {
            if let Some((prefix, own)) = prefix(field.name()).zip(lengths(array))
                && *known.entry(prefix).or_insert_with(|| own.clone()) != own
            {
                self.uneven.insert(prefix.to_owned());
            }
        }
        for (field, array) in columns() {
            let counted = field.name().strip_prefix('n');
            if let Some((&prefix, lengths)) = counted.and_then(|own| known.get_key_value(own))
                && counts(array).as_ref() != Some(lengths)
            {
                self.uneven.insert(prefix.to_owned());
            }
        }
    }

    /// The collection of each of the first `kept` columns that is in one.
    pub(crate) fn of(&self, columns: &[FieldRef], kept: usize) -> BTreeMap<String, String> {
        let is_taken = |prefix: &str| {
            columns.iter().enumerate().any(|(position, other)| {
                let is_counter = position < kept && other.data_type().is_integer();
                let name = other.name();
                name == prefix || (name.strip_prefix('n') == Some(prefix) && !is_counter)
            })
        };
        let is_list =
            |own: &&FieldRef| matches!(own.data_type(), DataType::List(_) | DataType::LargeList(_));
        let lists = columns.iter().take(kept).filter(is_list);
        let named = lists.filter_map(|own| Some((own.name(), prefix(own.name())?)));
        let shared = named.filter(|(_, own)| !self.uneven.contains(*own) && !is_taken(own));
        (shared.map(|(name, own)| (name.clone(), own.to_owned()))).collect()
    }
}

/// `Jet` of NanoAOD's `Jet_pt`, and of Delphes's `Jet.PT`.
fn prefix(name: &str) -> Option<&str> {
    let (prefix, _) = name.split_once(|letter: char| !letter.is_alphanumeric())?;
    Some(prefix).filter(|own| !own.is_empty())
}

fn lengths(lists: &ArrayRef) -> Option<Vec<usize>> {
    let mut all: Vec<_> = match lists.data_type() {
        DataType::List(_) => lists.as_list::<i32>().offsets().lengths().collect(),
        DataType::LargeList(_) => lists.as_list::<i64>().offsets().lengths().collect(),
        _ => return None,
    };
    for row in (0..lists.len()).filter(|&row| lists.is_null(row)) {
        all[row] = 0;
    }
    Some(all)
}

fn counts(counter: &ArrayRef) -> Option<Vec<usize>> {
    let count = |value: Datum| match value {
        Datum::Null => Some(0),
        other => other.number()?.integer()?.try_into().ok(),
    };
    let values = Column::new(counter.clone()).values().ok()?;
    values.into_iter().map(count).collect()
}
