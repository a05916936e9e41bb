//! What makes a scaffolded crate a Python module too.

use askama::Template;
use sonic_schema::{Dim, Model, Tensor};

use super::fields::{self, Field};
use super::quote;

const BASE_STUB: &str = include_str!("../../templates/python/base.pyi");

const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif \
    else except finally for from global if import in is lambda nonlocal not or pass raise return try \
    while with yield";

#[derive(Template)]
#[template(path = "python/stub.pyi.j2", escape = "none")]
pub(super) struct Stub<'a> {
    class: String,
    model: &'a str,
    /// Each key, and what it holds.
    inputs: Vec<(&'a str, String)>,
    features: Vec<&'a str>,
    results: Vec<(&'a str, String)>,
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

pub(super) fn stub(model: &Model) -> Stub<'_> {
    let features = model.preprocess.iter().flat_map(|file| &file.features);
    let features: Vec<_> = features.map(|feature| feature.name.as_str()).collect();
    let mut inputs = Vec::new();
    for Field { tensor, .. } in fields::inputs(model) {
        let holds = format!("{}, or a list of such entries", shape(tensor));
        inputs.push((tensor.name.as_str(), holds));
    }
    let mut lead = "";
    if !features.is_empty() {
        inputs.push(("jets", "var * record".to_owned()));
        lead = "for each jet, ";
    }
    let mut results = Vec::new();
    for field @ Field { tensor, .. } in &fields::outputs(model) {
        results.push((tensor.name.as_str(), format!("{lead}{}", shape(tensor))));
        if let Some((method, _)) = field.scores() {
            let holds = "var * record, with the same values by label";
            results.push((method, holds.to_owned()));
        }
    }
    Stub {
        class: class(model),
        model: &model.name,
        inputs,
        features,
        results,
    }
}

/// A tensor's type, as awkward would print it.
fn shape(tensor: &Tensor) -> String {
    let size = |dim: &Dim| dim.size().map_or("var".to_owned(), |size| size.to_string());
    let sizes: Vec<_> = tensor.dims.iter().map(size).collect();
    format!("{} * {}", sizes.join(" * "), tensor.element)
}

fn is_name(text: &str) -> bool {
    text.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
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
