//! Turns named features into tensors, as a CMS tagger's `preprocess.json` prescribes.

use std::ops::RangeInclusive;

use crate::Result;
use crate::tensor::{Column, Element, InputBatch};

/// Larger magnitudes are treated like infinities, as CMSSW treats them.
const LARGEST_PLAUSIBLE: f32 = 1e32;

/// How all of a model's inputs are made from `N` features.
#[derive(Clone, Copy, Debug)]
pub struct Preprocess<const N: usize> {
    features: [(&'static str, usize); N],
    inputs: &'static [FeatureInput],
}

/// Like [`Preprocess`], for a file that is read while the program runs.
#[derive(Clone, Debug)]
pub struct Features {
    features: Vec<(String, usize)>,
    inputs: Vec<FeatureInput<Vec<FeatureRow>>>,
}

/// An input of shape `[rows, length]`.
#[derive(Clone, Copy, Debug)]
pub struct FeatureInput<Rows = &'static [FeatureRow]> {
    min_length: usize,
    max_length: usize,
    rows: Rows,
}

/// One row of an input: a feature, and what is done to its values.
#[derive(Clone, Copy, Debug)]
pub struct FeatureRow {
    feature: usize,
    replace_inf: f32,
    median: f32,
    norm_factor: f32,
    lower_bound: f32,
    upper_bound: f32,
    pad: f32,
}

impl<const N: usize> Preprocess<N> {
    /// Each feature is its name and the index of a feature that it must equal in length. `inputs`
    /// are in the order of the signature.
    #[must_use]
    pub const fn new(
        features: [(&'static str, usize); N],
        inputs: &'static [FeatureInput],
    ) -> Self {
        Self { features, inputs }
    }

    /// Appends the entries. Each input gets one length for them all, so that they share a request.
    ///
    /// # Errors
    ///
    /// If features that describe the same objects differ in length. Nothing is appended then.
    pub fn extend<'a>(
        &self,
        batch: &mut InputBatch,
        entries: impl Iterator<Item = [&'a [f32]; N]> + Clone,
    ) -> Result<()> {
        let entries = entries.map(|entry| move |feature: usize| entry[feature]);
        extend(&self.features, self.inputs, &mut [0; N], batch, entries)
    }
}

impl Features {
    /// As [`Preprocess::new`].
    #[must_use]
    pub fn new(features: Vec<(String, usize)>, inputs: Vec<FeatureInput<Vec<FeatureRow>>>) -> Self {
        Self { features, inputs }
    }

    /// The names of the features, in the order of their indices.
    #[must_use]
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.features.iter().map(|(name, _)| name.as_str())
    }

    /// As [`Preprocess::extend`], for one event's entries. `values` is given the index of an entry
    /// and that of a feature.
    ///
    /// # Errors
    ///
    /// If features that describe the same objects differ in length. Nothing is appended then.
    pub fn extend<'a>(
        &self,
        batch: &mut InputBatch,
        entries: usize,
        values: &impl Fn(usize, usize) -> &'a [f32],
    ) -> Result<()> {
        let entries = (0..entries).map(|entry| move |feature| values(entry, feature));
        let longest = &mut vec![0; self.features.len()];
        extend(&self.features, &self.inputs, longest, batch, entries)
    }
}

/// Each entry gives a feature's values by its index. `longest` has a zero for each feature.
fn extend<'a>(
    features: &[(impl AsRef<str>, usize)],
    inputs: &[FeatureInput<impl AsRef<[FeatureRow]>>],
    longest: &mut [usize],
    batch: &mut InputBatch,
    entries: impl Iterator<Item = impl Fn(usize) -> &'a [f32]> + Clone,
) -> Result<()> {
    for (index, entry) in entries.clone().enumerate() {
        for (input, column) in inputs.iter().zip(&batch.0.columns) {
            let checked = check_lengths(features, input.rows.as_ref(), |own| entry(own).len());
            checked.map_err(|problem| column.error(format!("in entry {index}, {problem}")))?;
        }
        for (feature, longest) in longest.iter_mut().enumerate() {
            *longest = entry(feature).len().max(*longest);
        }
    }
    for entry in entries {
        batch.push();
        for (input, column) in inputs.iter().zip(&mut batch.0.columns) {
            let rows = input.rows.as_ref();
            let length = longest[rows[0].feature].clamp(input.min_length, input.max_length);
            let mut rest = last_entry(column, [rows.len(), length])?;
            for row in rows {
                let target;
                (target, rest) = rest.split_at_mut(length);
                row.fill(target, entry(row.feature));
            }
        }
    }
    Ok(())
}

fn check_lengths(
    features: &[(impl AsRef<str>, usize)],
    rows: &[FeatureRow],
    length: impl Fn(usize) -> usize,
) -> Result<(), String> {
    for row in rows {
        let (name, same_length_as) = &features[row.feature];
        for other in [*same_length_as, rows[0].feature] {
            let (found, expected) = (length(row.feature), length(other));
            if found != expected {
                let (name, other) = (name.as_ref(), features[other].0.as_ref());
                return Err(format!(
                    "`{name}` has {found} values, but `{other}` has {expected}"
                ));
            }
        }
    }
    Ok(())
}

/// Gives the blank last entry this shape, whichever of its dimensions the config left variable.
fn last_entry(column: &mut Column, shape: [usize; 2]) -> Result<&mut [f32]> {
    let is_variable = |axis: usize| column.spec.dims[axis] < 0;
    let variable = usize::from(!is_variable(0))..=usize::from(is_variable(1));
    let (_, bytes) = column.shape_last(&shape[variable])?;
    Ok(f32::cast_mut(bytes))
}

impl FeatureInput {
    /// Entries are padded or cut to a length within `lengths`. There is at least one row.
    #[must_use]
    pub const fn new(lengths: RangeInclusive<usize>, rows: &'static [FeatureRow]) -> Self {
        Self {
            min_length: *lengths.start(),
            max_length: *lengths.end(),
            rows,
        }
    }
}

impl FeatureInput<Vec<FeatureRow>> {
    /// As [`FeatureInput::new`], for [`Features`].
    #[must_use]
    pub fn owning(lengths: RangeInclusive<usize>, rows: Vec<FeatureRow>) -> Self {
        Self {
            min_length: *lengths.start(),
            max_length: *lengths.end(),
            rows,
        }
    }
}

impl FeatureRow {
    /// A row of `(value - median) * norm_factor` for the feature at this index, within `bounds`.
    #[must_use]
    pub const fn new(
        feature: usize,
        median: f32,
        norm_factor: f32,
        bounds: RangeInclusive<f32>,
    ) -> Self {
        Self {
            feature,
            replace_inf: 0.0,
            median,
            norm_factor,
            lower_bound: *bounds.start(),
            upper_bound: *bounds.end(),
            pad: 0.0,
        }
    }

    /// What stands in for a value that is not finite, before it is normalised. By default, 0.
    #[must_use]
    pub const fn replace_inf(mut self, value: f32) -> Self {
        self.replace_inf = value;
        self
    }

    /// What fills the row behind its values, as it is. By default, 0.
    #[must_use]
    pub const fn pad(mut self, value: f32) -> Self {
        self.pad = value;
        self
    }

    fn fill(&self, row: &mut [f32], values: &[f32]) {
        let (filled, padding) = row.split_at_mut(values.len().min(row.len()));
        for (target, &value) in filled.iter_mut().zip(values) {
            let value = if value.abs() <= LARGEST_PLAUSIBLE {
                value
            } else {
                self.replace_inf
            };
            *target = ((value - self.median) * self.norm_factor)
                .clamp(self.lower_bound, self.upper_bound);
        }
        padding.fill(self.pad);
    }
}
