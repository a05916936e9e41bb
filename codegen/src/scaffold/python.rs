//! What makes a scaffolded crate a Python module too.

use std::fmt::Write;

use askama::Template;
use sonic_schema::{Model, Tensor};

use super::cargo_package::CargoPackage;
use super::folder::{Page, page};
use super::{fields, quote};

const BASE_STUB: &str = include_str!("../../templates/python/base.pyi");

const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif \
    else except finally for from global if import in is lambda nonlocal not or pass raise return try \
    while with yield";

#[derive(Template)]
#[template(path = "python/pyproject.toml.j2", escape = "none")]
struct Project<'a> {
    scaffold: &'a CargoPackage<'a>,
}

#[derive(Template)]
#[template(path = "python/stub.pyi.j2", escape = "none")]
struct Stub<'a> {
    class: String,
    model: &'a str,
    /// Each key, and what it holds.
    inputs: Vec<(&'a str, String)>,
    features: Vec<&'a str>,
    results: Vec<(&'a str, String)>,
}

pub(super) fn files(scaffold: &CargoPackage<'_>) -> [Page; 2] {
    let stub = format!("{}.pyi", scaffold.library());
    [
        page("pyproject.toml", &Project { scaffold }),
        page(stub, &Stub::new(scaffold.model)),
    ]
}

pub(super) fn class(model: &Model) -> String {
    let name = &model.prefix;
    let suffix = if is_taken(name) { "Producer" } else { "" };
    format!("{name}{suffix}")
}

/// Whether Python or every module's stub has `name` for something else.
fn is_taken(name: &str) -> bool {
    let code = BASE_STUB.lines().filter_map(|line| line.split('#').next());
    let is_separator = |letter: char| !letter.is_alphanumeric() && !"_.".contains(letter);
    code.chain([KEYWORDS])
        .flat_map(|line| line.split(is_separator))
        .any(|word| word == name)
}

impl<'a> Stub<'a> {
    fn new(model: &'a Model) -> Self {
        let features = model.preprocess.iter().flat_map(|file| &file.features);
        let features: Vec<_> = features.map(|feature| feature.name.as_str()).collect();
        let (inputs, lead) = if features.is_empty() {
            let input = |tensor: &'a Tensor| {
                (
                    tensor.name.as_str(),
                    format!("{}, or a list of such entries", shape(tensor)),
                )
            };
            (model.inputs.iter().map(input).collect(), "")
        } else {
            (vec![("jets", "var * record".to_owned())], "for each jet, ")
        };
        let mut results = Vec::new();
        for (tensor, field) in model.outputs.iter().zip(fields::outputs(model)) {
            results.push((tensor.name.as_str(), format!("{lead}{}", shape(tensor))));
            let scores = tensor.scores.as_ref().filter(|_| field.scores().is_some());
            results.extend(scores.map(|scores| {
                (
                    scores.method.as_str(),
                    "var * record, with the same values by label".to_owned(),
                )
            }));
        }
        Self {
            class: class(model),
            model: &model.name,
            inputs,
            features,
            results,
        }
    }
}

/// A tensor's type, as awkward would print it.
fn shape(tensor: &Tensor) -> String {
    let mut text = String::new();
    for dim in &tensor.dims {
        _ = match dim {
            sonic_schema::Dim::Fixed(size) => write!(text, "{size} * "),
            sonic_schema::Dim::Variable => write!(text, "var * "),
        };
    }
    format!("{text}{}", tensor.element)
}

fn is_name(text: &str) -> bool {
    text.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && text
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        && KEYWORDS.split_whitespace().all(|keyword| keyword != text)
}

#[cfg(test)]
mod tests {
    use super::is_taken;

    #[test]
    fn a_class_yields_only_to_keywords_and_to_names_in_the_stub() {
        for name in ["True", "Error", "Settings", "NDArray", "ValueError"] {
            assert!(is_taken(name), "{name}");
        }
        // The stub has these only as `ak.Array`, as `_Path`, and in a comment.
        for name in ["Array", "Path", "MODULE"] {
            assert!(!is_taken(name), "{name}");
        }
    }
}
