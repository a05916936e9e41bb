//! Finds the columns that the patterns of `--keep` stand for.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use super::{InputFile, Location, RootAccess, Source, Wanted};
use crate::event::{BindError, Chooser, Field, Fit, Problem, Result, TextStart};
use crate::{json, keep};

/// How many of the first inputs are tried, since one may be empty or broken.
pub(crate) const FIRST_INPUTS: usize = 100;

pub(crate) const REPRESENTATIVES: usize = 4;

/// `written` with the columns of the first input that has a match for each pattern in their place.
///
/// `inputs` are those of the whole job, so that all its parts keep the same columns.
pub(crate) fn expand_keep(
    written: &[String],
    inputs: &[Source],
    root: &RootAccess,
) -> Result<Vec<String>, BindError> {
    if !written.iter().any(|own| keep::is_pattern(own)) {
        return Ok(written.to_vec());
    }
    let (mut mismatch, mut has_pipe) = (None, false);
    for input in inputs.iter().take(FIRST_INPUTS) {
        if is_pipe(input) {
            has_pipe = true;
        } else if let Some(names) = column_names(input, root) {
            match keep::expand(written, &names) {
                Ok(columns) => return Ok(columns),
                Err(error) => _ = mismatch.get_or_insert(error),
            }
        }
    }
    // A pipe cannot be read ahead, so there a pattern is a name. With no events, it has no columns.
    let names = written
        .iter()
        .filter(|own| has_pipe || !keep::is_pattern(own));
    mismatch.map_or_else(|| Ok(names.cloned().collect()), Err)
}

/// A few of the first inputs that have columns. Each of many outputs can go by these.
pub(crate) fn representatives(
    inputs: &[Source],
    root: &RootAccess,
) -> impl Iterator<Item = Source> {
    let has_columns = |input: &&Source| !is_pipe(input) && column_names(input, root).is_some();
    let first = inputs.iter().take(FIRST_INPUTS);
    first.filter(has_columns).take(REPRESENTATIVES).cloned()
}

fn is_pipe(input: &Source) -> bool {
    Location::at(&input.path).is_ok_and(|location| location.size().is_none())
}

/// `None` for a file with no columns, or one that cannot be read, which the job itself reports.
fn column_names(input: &Source, root: &RootAccess) -> Option<Vec<String>> {
    let listing = Arc::new(Listing::default());
    let wanted = Wanted::new(
        Field::chosen_by(Arc::clone(&listing) as _),
        &crate::settings::JobSettings::default(),
        root.clone(),
    );
    _ = InputFile::check(input.clone(), &wanted.ok()?);
    listing.0.get().filter(|names| !names.is_empty()).cloned()
}

/// An event that only notes the names of the columns that it is offered.
#[derive(Default)]
struct Listing(OnceLock<Vec<String>>);

impl Chooser for Listing {
    fn may_use(&self, _: &str) -> bool {
        false
    }

    fn likely_columns(&self) -> Vec<String> {
        Vec::new()
    }

    #[cfg(feature = "parquet")]
    fn choose(&self, columns: &arrow_schema::Fields) -> Result<(Vec<Vec<String>>, Fit)> {
        _ = (self.0).set(columns.iter().map(|own| own.name().clone()).collect());
        Ok((Vec::new(), Arc::new(())))
    }

    fn survey(&self, start: TextStart<'_>) -> Result<Option<Fit>> {
        let keys = |event: String| {
            let keys = json::members(&event).map(|member| Ok(member?.0.into_owned()));
            keys.collect::<Result<Vec<_>, Problem>>().ok()
        };
        let first = || start.events.take(FIRST_INPUTS).find_map(keys);
        _ = self.0.set(start.header.or_else(first).unwrap_or_default());
        Ok(None)
    }

    fn collections(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }
}
