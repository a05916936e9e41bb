//! The types of one model.

use askama::Template;
use sonic_schema::{Dim, Model, Normalisation, Scores, Tensor};

use super::text;

#[derive(Template)]
#[template(path = "cpp/model.h.j2", escape = "none")]
pub(super) struct Types<'a> {
    pub(super) model: &'a Model,
    pub(super) has_adapter: bool,
}

fn declaration(tensor: &Tensor) -> String {
    let converter = tensor.config_converter.as_deref().unwrap_or_default();
    let (name, converter) = (text::view(&tensor.name), text::view(converter));
    format!("core::Tensor{{{name}, {converter}, {}}}", tensor.optional)
}

/// The type of an input's field in an entry.
fn field(input: &Tensor) -> String {
    let template = if text::has_slot(input) {
        "Slot"
    } else {
        "View"
    };
    text::typed(template, input)
}

fn element(tensor: &Tensor) -> String {
    text::element(tensor.element)
}

fn scores_base(output: &Tensor, scores: &Scores) -> String {
    let width = scores.width.map_or(Dim::Variable, Dim::Fixed);
    format!("core::Scores<{}, {width}>", element(output))
}

/// The constants of a `core::detail::FeatureRow`, in the order of its fields.
fn constants(row: &Normalisation) -> String {
    row.constants().map(text::float).join(", ")
}
