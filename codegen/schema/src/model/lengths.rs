//! Linked dimensions, which a config names in a parameter for each tensor.

use std::collections::{BTreeMap, HashSet};

use sonic_proto::{DIMS_PREFIX, split_converter};

use super::ident::Language;
use super::{Dim, Model, Tensor};
use crate::diagnostic::{Report, quoted, suggest};
use crate::{Config, DeclaredTensor, Diagnostic, Target};

/// The local variable of `push_shaped`.
const ENTRY: &str = "entry";

/// The arguments of `push_shaped`, and what it does with them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Shaping {
    /// Each named length once, and each other variable dimension of an input that has a named one.
    pub arguments: Vec<String>,
    /// For each input, the arguments that its variable dimensions take. There are none if no
    /// dimension of it is named.
    pub inputs: Vec<Vec<String>>,
}

impl Shaping {
    /// `None` if no input has a named dimension.
    pub(super) fn new(inputs: &[Tensor], target: Target) -> Option<Self> {
        let (mut shaping, mut named) = (Self::default(), BTreeMap::new());
        let mut taken = HashSet::new();
        let mut argument = |text: &str| {
            let mut name = Language::of(target).member(text, "length", &[ENTRY]);
            while !taken.insert(name.clone()) {
                name = format!("{}_{}", name.trim_end_matches('_'), taken.len());
            }
            shaping.arguments.push(name.clone());
            name
        };
        for input in inputs {
            let axes = input.dims.iter().zip(&input.dim_names).enumerate();
            let variable = axes.filter(|(_, (dim, _))| **dim == Dim::Variable);
            let sizes = variable.map(|(axis, (_, name))| match name.as_str() {
                "" => argument(&format!("{}_{axis}", input.identifier)),
                name => named.entry(name).or_insert_with(|| argument(name)).clone(),
            });
            shaping.inputs.push(sizes.collect());
        }
        (!shaping.arguments.is_empty()).then_some(shaping)
    }
}

impl Model {
    /// Whether any tensor has a named dimension.
    #[must_use]
    pub fn has_links(&self) -> bool {
        let mut tensors = self.inputs.iter().chain(&self.outputs);
        tensors.any(|tensor| !tensor.dim_names.is_empty())
    }
}

/// The value of [`Tensor::dim_names`] for each tensor that the config names dimensions of.
pub(super) fn dim_names<'a>(
    config: &'a Config,
    report: &mut Report,
) -> BTreeMap<&'a str, Vec<String>> {
    let mut tensors = BTreeMap::<_, Vec<_>>::new();
    for tensor in [config.inputs(), config.outputs()].concat() {
        let bare = split_converter(tensor.name).0;
        tensors.entry(bare).or_default().push(tensor);
    }
    let mut found = BTreeMap::new();
    for (key, pair) in config.root().map("parameters") {
        let Some(name) = key.strip_prefix(DIMS_PREFIX).filter(|_| !report.is_full()) else {
            continue;
        };
        let Some(declared) = tensors.get(name) else {
            let message = format!("the model has no tensor {}", quoted(name));
            let error = config.error(&pair.place_of("key").span, message);
            report.push(error.help(suggest(name, tensors.keys().copied())));
            continue;
        };
        let value = pair.place_of("value").place_of("string_value");
        let error = |message| {
            let help =
                "repeat the tensor's `dims`, with a name in place of a -1, as in \"2, length\"";
            Diagnostic::help(config.error(&value.span, message), help)
        };
        // An input and an output may have one name.
        for tensor in declared {
            let names = report.check(parse(value.text(), tensor).map_err(error));
            found.extend(names.map(|names| (name, names)));
        }
    }
    found.retain(|_, names| names.iter().any(|name| !name.is_empty()));
    found
}

fn parse(text: &str, tensor: &DeclaredTensor<'_>) -> Result<Vec<String>, String> {
    let text = text.trim();
    let list = text.strip_prefix('[').and_then(|own| own.strip_suffix(']'));
    let words: Vec<_> = list.unwrap_or(text).split(',').map(str::trim).collect();
    let misfit = || {
        let (dims, text) = (&tensor.dims, quoted(text));
        format!("{tensor} has the `dims` {dims:?}, which {text} does not fit")
    };
    if words.len() != tensor.dims.len() {
        return Err(misfit());
    }
    let name = |(word, &dim): (&str, &i64)| match word.parse::<i64>() {
        Ok(size) if size == dim => Ok(String::new()),
        Err(_) if dim == -1 && !word.is_empty() => Ok(word.to_owned()),
        _ => Err(misfit()),
    };
    words.into_iter().zip(&tensor.dims).map(name).collect()
}
