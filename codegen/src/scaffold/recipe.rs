//! `--target recipe`: a recipe to start from, in which every input is left to fill.

use askama::Template;
use sonic_schema::recipe::Recipe;
use sonic_schema::{Diagnostic, Dim, Model, Preprocess, Scores, Tensor};
use sonic_text::{count, printable};

use super::quote;
use crate::args::ModelArgs;
use crate::error::Result;
use crate::template;

/// An image classifier has a thousand, which would bury the recipe.
const MAX_LABELS: usize = 40;
const LABELS_IN_A_LINE: usize = 10;

#[derive(Template)]
#[template(path = "recipe.toml.j2", escape = "none")]
struct Starter {
    model: String,
    version: Option<String>,
    max_batch_size: Option<i32>,
    has_features: bool,
    /// The lines of `[inputs]` or `[features]`.
    inputs: Vec<String>,
    results: Vec<String>,
}

pub(crate) fn starter(model: &Model, arguments: &ModelArgs) -> Result<String> {
    if let Some(kind) = model.kind.description() {
        let problem = format!("this is a {kind} model, which a recipe cannot call");
        return Err(Diagnostic::error(problem).into());
    }
    let path = arguments.model.as_deref().expect("clap requires MODEL");
    let inputs = match &model.preprocess {
        Some(preprocess) => features(model, preprocess),
        None => (model.inputs.iter().flat_map(|own| input(model, own))).collect(),
    };
    Ok(template::render(&Starter {
        model: quote::toml(quote::utf8(path)?),
        version: model.version.as_deref().map(quote::toml),
        max_batch_size: arguments.reading.max_batch_size,
        has_features: model.preprocess.is_some(),
        inputs,
        results: (model.outputs.iter().flat_map(|own| result(model, own))).collect(),
    }))
}

fn input(model: &Model, tensor: &Tensor) -> [String; 2] {
    let about = describe(tensor, &tensor.dims[model.takes_batches_of_one().into()..]);
    let line = format!("{} = \"...\"", key(&tensor.name));
    if tensor.optional {
        [format!("# {about}, optional"), format!("# {line}")]
    } else {
        [format!("# {about}"), line]
    }
}

/// Each feature stands below the first tensor that has it.
fn features(model: &Model, preprocess: &Preprocess) -> Vec<String> {
    let mut unlisted: Vec<_> = preprocess.features.iter().map(Some).collect();
    let mut lines = Vec::new();
    for (tensor, input) in model.inputs.iter().zip(&preprocess.inputs) {
        let (name, about) = (printable(&tensor.name), describe(tensor, &tensor.dims));
        let most = count(input.max_length, "item");
        lines.push(format!("# For {name}, {about}, which takes up to {most}"));
        let new = input.rows.iter().filter_map(|row| unlisted[row.0].take());
        lines.extend(new.map(|feature| format!("{} = \"...\"", key(&feature.name))));
    }
    lines
}

fn result(model: &Model, tensor: &Tensor) -> Vec<String> {
    let has_idle_axis = tensor.is_scalar || model.takes_batches_of_one();
    let dims = &tensor.dims[has_idle_axis.into()..];
    let output = member("outputs", &tensor.name);
    let mut lines = vec![format!("# {}", describe(tensor, dims))];

    let labels = tensor.scores.iter().flat_map(Scores::labels);
    let labels: Vec<_> = labels.filter(|own| !own.text.is_empty()).collect();
    for some in labels[..labels.len().min(MAX_LABELS)].chunks(LABELS_IN_A_LINE) {
        let texts: Vec<_> = some.iter().map(|own| printable(&own.text)).collect();
        lines.push(format!("# Labels: {}", texts.join(", ")));
    }
    if labels.len() > MAX_LABELS {
        lines.push(format!("# and {} more", labels.len() - MAX_LABELS));
    }
    if let (Some(first), [_]) = (labels.first(), dims) {
        let score = quote::toml(&member(&output, &first.text));
        lines.push(format!("# One label's score is {score}"));
    }
    lines.push(format!("{} = {}", key(&tensor.name), quote::toml(&output)));
    lines
}

fn describe(tensor: &Tensor, dims: &[Dim]) -> String {
    let dims: Vec<_> = dims.iter().map(Dim::to_string).collect();
    match &*dims {
        [] => format!("{}, one value", tensor.element),
        _ => format!("{} [{}]", tensor.element, dims.join(", ")),
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn key(name: &str) -> String {
    if is_identifier(name) && !Recipe::is_top_level_key(name) {
        name.to_owned()
    } else {
        quote::toml(name)
    }
}

/// The expression for a named part of a value.
fn member(value: &str, name: &str) -> String {
    if is_identifier(name) {
        return format!("{value}.{name}");
    }
    let escaped = name.replace('\\', r"\\").replace('\'', r"\'");
    format!("{value}['{}']", escaped.replace('\n', r"\n"))
}
