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

/// An input of shape `[rows, length]`.
#[derive(Clone, Copy, Debug)]
pub struct FeatureInput {
    min_length: usize,
    max_length: usize,
    rows: &'static [FeatureRow],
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
        let mut longest = [0; N];
        for (index, entry) in entries.clone().enumerate() {
            self.check_lengths(batch, index, &entry)?;
            for (longest, values) in longest.iter_mut().zip(entry) {
                *longest = values.len().max(*longest);
            }
        }
        for entry in entries {
            batch.push();
            for (input, column) in self.inputs.iter().zip(&mut batch.0.columns) {
                let length =
                    longest[input.rows[0].feature].clamp(input.min_length, input.max_length);
                let mut rest = last_entry(column, [input.rows.len(), length])?;
                for row in input.rows {
                    let target;
                    (target, rest) = rest.split_at_mut(length);
                    row.fill(target, entry[row.feature]);
                }
            }
        }
        Ok(())
    }

    fn check_lengths(&self, batch: &InputBatch, index: usize, entry: &[&[f32]; N]) -> Result<()> {
        for (input, column) in self.inputs.iter().zip(&batch.0.columns) {
            for row in input.rows {
                let (name, same_length_as) = self.features[row.feature];
                for other in [same_length_as, input.rows[0].feature] {
                    let (found, expected) = (entry[row.feature].len(), entry[other].len());
                    if found != expected {
                        let other = self.features[other].0;
                        return Err(column.error(format!(
                            "in entry {index}, `{name}` has {found} values, but `{other}` has {expected}"
                        )));
                    }
                }
            }
        }
        Ok(())
    }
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
