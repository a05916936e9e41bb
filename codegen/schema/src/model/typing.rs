//! Applies the options to the config's tensors, and gives each its identifier and element type.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use sonic_proto::split_converter;

use super::ident::Language;
use super::{Dim, Tensor, labels, support};
use crate::diagnostic::{Report, quoted, suggest};
use crate::{
    Config, ConverterChoice, Datatype, DeclaredTensor, Diagnostic, OptionKey, Options, Side,
};

fn bare_name<'a>(tensor: &DeclaredTensor<'a>) -> &'a str {
    split_converter(tensor.name).0
}

fn is_called(tensor: &DeclaredTensor<'_>, name: &str) -> bool {
    tensor.name == name || bare_name(tensor) == name
}

/// Refuses a name that no tensor on this side has.
fn find(all: &[DeclaredTensor<'_>], name: &str, side: Option<Side>) -> Result<(), Diagnostic> {
    let candidates = (all.iter()).filter(|tensor| side.is_none_or(|side| side == tensor.side));
    if candidates.clone().any(|tensor| is_called(tensor, name)) {
        return Ok(());
    }
    let noun = side.map_or("tensor", Side::as_str);
    let error = Diagnostic::error(format!("the model has no {noun} {}", quoted(name)));
    Err(error.help(suggest(name, candidates.map(bare_name))))
}

pub(super) struct Typer<'a> {
    pub(super) config: &'a Config,
    pub(super) options: &'a Options,
    /// The names of the dimensions, by tensor.
    pub(super) dim_names: BTreeMap<&'a str, Vec<String>>,
    /// Gets the label files that were read.
    pub(super) files: &'a mut Vec<PathBuf>,
    pub(super) report: &'a mut Report,
}

impl Typer<'_> {
    /// The inputs and the selected outputs, which mean nothing if the report has an error.
    pub(super) fn tensors(&mut self) -> (Vec<Tensor>, Vec<Tensor>) {
        let (inputs, mut outputs) = (self.config.inputs(), self.config.outputs());
        let declared = [&inputs[..], &outputs].concat();
        let require = |name, side, key| find(&declared, name, side).map_err(|e| e.caused_by(key));
        if let Some(selected) = &self.options.outputs {
            if selected.is_empty() {
                let error = Diagnostic::error("select at least one output");
                self.report.push(error.caused_by(OptionKey::Outputs));
            }
            for (index, name) in selected.iter().enumerate() {
                let found = require(name, Some(Side::Output), OptionKey::Output(index));
                self.report.check(found);
            }
            outputs.retain(|output| selected.iter().any(|name| is_called(output, name)));
        }
        for (index, chosen) in self.options.tensors.iter().enumerate() {
            let found = require(&chosen.name, chosen.side, OptionKey::Tensor(index));
            self.report.check(found);
        }
        let inputs = self.side(Side::Input, &inputs);
        (inputs, self.side(Side::Output, &outputs))
    }

    fn side(&mut self, side: Side, declared: &[DeclaredTensor<'_>]) -> Vec<Tensor> {
        support::check_tensors(self.options.target, side, declared, self.report);
        let language = Language::of(self.options.target);
        let mut tensors = Vec::new();
        let mut by_name = HashMap::new();
        let mut by_identifier = HashMap::new();
        let mut files = labels::Files::new();
        for written in declared.iter().filter(|tensor| !tensor.name.is_empty()) {
            if let Some(first) = by_name.insert(bare_name(written), written) {
                let message = format!("two {side}s are named {}", quoted(bare_name(written)));
                self.report.push(clash(message, first, written));
                continue;
            }
            let mut tensor = self.tensor(written, language);
            if !self.options.no_labels {
                let scores = labels::scores(&mut files, self.config, written, &tensor, language);
                tensor.scores = self.report.check(scores).flatten();
            }
            let claimed = self.claim_names(&tensor, written, &mut by_identifier);
            self.report.check(claimed);
            tensors.push(tensor);
        }
        self.files.extend(files.into_keys());
        tensors
    }

    /// Refuses an identifier that an earlier tensor has.
    fn claim_names<'d, 'c>(
        &self,
        tensor: &Tensor,
        written: &'d DeclaredTensor<'c>,
        owners: &mut HashMap<String, &'d DeclaredTensor<'c>>,
    ) -> Result<(), Diagnostic> {
        let scores = tensor.scores.iter();
        let scores = scores.flat_map(|scores| [&scores.method, &scores.type_suffix]);
        for name in [&tensor.identifier].into_iter().chain(scores) {
            if let Some(first) = owners.insert(name.clone(), written) {
                let target = self.options.target;
                let (language, name) = (Language::of(target).name, quoted(name));
                let message = format!("{first} and {written} both get the {language} name {name}");
                let (side, bare) = (written.side, bare_name(written).escape_debug());
                let mut how = format!("`--rename '{bare}=new_name'`");
                if target.is_rust() {
                    how = format!("`#[sonic({side}(\"{bare}\", rename = \"new_name\"))]` or {how}");
                }
                return Err(clash(message, first, written).help(format!("rename one, with {how}")));
            }
        }
        Ok(())
    }

    fn tensor(&mut self, written: &DeclaredTensor<'_>, language: &Language) -> Tensor {
        let (name, config_converter) = split_converter(written.name);
        let datatype = written.datatype.unwrap_or(Datatype::Fp32);
        let taken = match written.side {
            Side::Input => &[],
            Side::Output => language.output_methods,
        };
        let dim = |size: &i64| usize::try_from(*size).map_or(Dim::Variable, Dim::Fixed);
        let mut tensor = Tensor {
            name: name.to_owned(),
            identifier: language.member(name, "tensor", taken),
            datatype,
            element: element(datatype, config_converter),
            dims: written.dims.iter().map(dim).collect(),
            dim_names: self.dim_names.get(name).cloned().unwrap_or_default(),
            is_scalar: written.dims == [1] && written.reshape.as_ref().is_some_and(Vec::is_empty),
            optional: written.optional,
            config_converter: config_converter.map(str::to_owned),
            converter: None,
            scores: None,
        };

        let mut given = HashSet::new();
        for (index, chosen) in self.options.tensors.iter().enumerate() {
            if chosen.side.is_some_and(|side| side != written.side)
                || !is_called(written, &chosen.name)
            {
                continue;
            }
            let mut once = |what, key| {
                let twice =
                    || Diagnostic::error(format!("{written} already has a {what}")).caused_by(key);
                given.insert(what).then_some(()).ok_or_else(twice)
            };
            if let Some(identifier) = &chosen.rename {
                let key = OptionKey::Rename(index);
                let is_fit =
                    check_rename(language, identifier, taken).map_err(|e| e.caused_by(key));
                self.report.check(once("new name", key).and(is_fit));
                tensor.identifier.clone_from(identifier);
            }
            if chosen.optional {
                let key = OptionKey::Tensor(index);
                let checked = self.check_optional(written).map_err(|e| e.caused_by(key));
                tensor.optional |= self.report.check(checked).is_some();
            }
            if let Some(choice) = &chosen.converter {
                let key = OptionKey::Converter(index);
                self.report.check(once("converter", key));
                tensor.converter = Some((choice.clone(), key));
                tensor.element = match choice {
                    ConverterChoice::BuiltIn(name) => element(datatype, Some(name)),
                    ConverterChoice::Custom(_) | ConverterChoice::FixedPoint(_) => Datatype::Fp32,
                };
            }
        }
        self.report.check(check_convertible(written, &tensor));
        tensor
    }

    fn check_optional(&self, written: &DeclaredTensor<'_>) -> Result<(), Diagnostic> {
        let problem = match written.side {
            Side::Input => "only the config can make an input optional",
            Side::Output if !self.options.target.is_rust() => {
                "C++ bindings have no optional outputs"
            }
            Side::Output => return Ok(()),
        };
        let message = format!("{written} cannot be marked: {problem}");
        Err(Diagnostic::error(message))
    }
}

fn clash(message: String, first: &DeclaredTensor<'_>, second: &DeclaredTensor<'_>) -> Diagnostic {
    first.label(second.error("name", message), "name", "the other one")
}

/// Whether a converter's wire type fits is for the runtime to say, which owns the converters.
fn check_convertible(written: &DeclaredTensor<'_>, tensor: &Tensor) -> Result<(), Diagnostic> {
    let datatype = tensor.datatype;
    if tensor.element == datatype || !matches!(datatype, Datatype::Bool | Datatype::Bytes) {
        return Ok(());
    }
    let message = format!("{written} is {datatype}, but a converter carries numbers");
    let mut error = written.error("data_type", message);
    error.option = tensor.converter.as_ref().map(|(_, key)| *key);
    Err(error)
}

/// A converted tensor is filled as `f32`. A standard converter changes nothing.
fn element(datatype: Datatype, converter: Option<&str>) -> Datatype {
    match converter {
        Some(name) if !name.ends_with("StandardConverter") => Datatype::Fp32,
        _ => datatype,
    }
}

fn check_rename(language: &Language, name: &str, taken: &[&str]) -> Result<(), Diagnostic> {
    if language.is_member(name, taken) {
        return Ok(());
    }
    let (example, language) = (language.member(name, "tensor", taken), language.name);
    let message = format!("{} cannot be a tensor's {language} name", quoted(name));
    let help = format!("use a snake_case name that {language} leaves free, such as `{example}`");
    Err(Diagnostic::error(message).help(help))
}
