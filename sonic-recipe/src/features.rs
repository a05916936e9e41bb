//! Hands the constants of a `preprocess.json` to the client, which applies them.

use sonic_client::preprocess::{FeatureInput, FeatureRow, Features};
use sonic_schema::{Feature, Normalisation, Preprocess, PreprocessedInput};

/// What makes a model's inputs from its named features, exactly as generated bindings do.
#[must_use]
pub fn features(preprocess: &Preprocess) -> Features {
    let feature = |feature: &Feature| (feature.name.clone(), feature.same_length_as);
    Features::new(
        preprocess.features.iter().map(feature).collect(),
        preprocess.inputs.iter().map(input).collect(),
    )
}

fn input(input: &PreprocessedInput) -> FeatureInput<Vec<FeatureRow>> {
    let rows = input.rows.iter().map(row).collect();
    FeatureInput::owning(input.min_length..=input.max_length, rows)
}

fn row(&(feature, constants): &(usize, Normalisation)) -> FeatureRow {
    let bounds = constants.lower_bound..=constants.upper_bound;
    FeatureRow::new(feature, constants.median, constants.norm_factor, bounds)
        .replace_inf(constants.replace_inf_value)
        .pad(constants.pad)
}
