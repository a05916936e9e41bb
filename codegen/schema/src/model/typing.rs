//! Applies the options to the config's tensors, and gives each its identifier and element type.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use sonic_proto::split_converter;

use super::target::Language;
use super::{ConverterChoice, Dim, OptionKey, Options, Tensor, labels, support};
use crate::diagnostic::{Report, quoted, suggest};
use crate::{Config, Datatype, DeclaredTensor, Diagnostic, Side};

/// The inputs and the selected outputs. They mean nothing if `report` has an error.
pub(super) fn tensors(
    config: &Config,
    options: &Options,
    files: &mut Vec<PathBuf>,
    report: &mut Report,
) -> (Vec<Tensor>, Vec<Tensor>) {
    let (inputs, mut outputs) = (config.inputs(), config.outputs());
    check_names_in_options(options, &inputs, &outputs, report);
    if let Some(selected) = &options.outputs {
        outputs.retain(|output| selected.iter().any(|name| is_called(output, name)));
    }

    let mut typer = Typer {
        config,
        options,
        files,
        report,
    };
    (
        typer.side(Side::Input, &inputs),
        typer.side(Side::Output, &outputs),
    )
}

fn bare_name<'a>(tensor: &DeclaredTensor<'a>) -> &'a str {
    split_converter(tensor.name).0
}

fn is_called(tensor: &DeclaredTensor<'_>, name: &str) -> bool {
    tensor.name == name || bare_name(tensor) == name
}

fn check_names_in_options(
    options: &Options,
    inputs: &[DeclaredTensor<'_>],
    outputs: &[DeclaredTensor<'_>],
    report: &mut Report,
) {
    if options.outputs.as_ref().is_some_and(Vec::is_empty) {
        report.push(Diagnostic::error("select at least one output").caused_by(OptionKey::Outputs));
    }
    let selected = options.outputs.iter().flatten().enumerate();
    let selected = selected.map(|(i, name)| (name, Some(Side::Output), OptionKey::Output(i)));
    let chosen = options.tensors.iter().enumerate();
    let chosen = chosen.map(|(i, tensor)| (&tensor.name, tensor.side, OptionKey::Tensor(i)));
    for (name, side, key) in selected.chain(chosen) {
        let candidates = inputs.iter().chain(outputs);
        let candidates = candidates.filter(|tensor| side.is_none_or(|side| side == tensor.side));
        if !candidates.clone().any(|tensor| is_called(tensor, name)) {
            let noun = side.map_or("tensor", Side::as_str);
            let error = Diagnostic::error(format!("the model has no {noun} {}", quoted(name)));
            report.push(
                error
                    .help(suggest(name, candidates.map(bare_name)))
                    .caused_by(key),
            );
        }
    }
}

struct Typer<'a> {
    config: &'a Config,
    options: &'a Options,
    files: &'a mut Vec<PathBuf>,
    report: &'a mut Report,
}

impl Typer<'_> {
    fn side(&mut self, side: Side, declared: &[DeclaredTensor<'_>]) -> Vec<Tensor> {
        let target = self.options.target;
        support::check_tensors(self.config, target, side, declared, self.report);
        let mut tensors = Vec::new();
        let mut by_name = HashMap::new();
        let mut by_identifier = HashMap::new();
        let mut label_files = labels::Files::default();
        for written in declared.iter().filter(|tensor| !tensor.name.is_empty()) {
            if let Some(first) = by_name.insert(bare_name(written), written) {
                let message = format!("two {side}s are named {}", quoted(bare_name(written)));
                self.report.push(self.clash(message, first, written));
                continue;
            }
            let mut tensor = self.tensor(written);
            if !self.options.no_labels {
                let scores = label_files.scores(self.config, written, &tensor, target);
                tensor.scores = self.report.check(scores).flatten();
            }
            self.claim_names(&tensor, written, &mut by_identifier);
            tensors.push(tensor);
        }
        self.files.extend(label_files.into_paths());
        tensors
    }

    /// Refuses an identifier that an earlier tensor has.
    fn claim_names<'d, 'c>(
        &mut self,
        tensor: &Tensor,
        written: &'d DeclaredTensor<'c>,
        owners: &mut HashMap<String, &'d DeclaredTensor<'c>>,
    ) {
        let scores = tensor
            .scores
            .iter()
            .flat_map(|scores| [&scores.method, &scores.type_suffix]);
        for name in [&tensor.identifier].into_iter().chain(scores) {
            if let Some(first) = owners.insert(name.clone(), written) {
                let target = self.options.target;
                let (language, name) = (target.language().name, quoted(name));
                let message = format!("{first} and {written} both get the {language} name {name}");
                let bare = bare_name(written).escape_debug().to_string();
                let how = target.how_to_rename(written.side.as_str(), &bare);
                let help = format!("rename one, with {how}");
                return self
                    .report
                    .push(self.clash(message, first, written).help(help));
            }
        }
    }

    fn clash(
        &self,
        message: String,
        first: &DeclaredTensor<'_>,
        second: &DeclaredTensor<'_>,
    ) -> Diagnostic {
        let error = self.config.error(&second.span(), message);
        error.labelled(self.config.source(), first.span(), "the other one")
    }

    fn tensor(&mut self, written: &DeclaredTensor<'_>) -> Tensor {
        let (name, config_converter) = split_converter(written.name);
        let datatype = written.datatype.unwrap_or(Datatype::Fp32);
        let language = self.options.target.language();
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
                self.report.check(
                    once("new name", key).and(check_rename(language, identifier, taken, key)),
                );
                tensor.identifier.clone_from(identifier);
            }
            if chosen.optional {
                let checked = self.check_optional(written, OptionKey::Tensor(index));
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
        self.report.check(self.check_convertible(written, &tensor));
        tensor
    }

    fn check_optional(
        &self,
        written: &DeclaredTensor<'_>,
        key: OptionKey,
    ) -> Result<(), Diagnostic> {
        let problem = match written.side {
            Side::Input => "only the config can make an input optional",
            Side::Output if !self.options.target.is_rust() => {
                "C++ bindings have no optional outputs"
            }
            Side::Output => return Ok(()),
        };
        Err(Diagnostic::error(format!("{written} cannot be marked: {problem}")).caused_by(key))
    }

    /// Whether a converter's wire type fits is for the runtime to say, which owns the converters.
    fn check_convertible(
        &self,
        written: &DeclaredTensor<'_>,
        tensor: &Tensor,
    ) -> Result<(), Diagnostic> {
        if tensor.element == tensor.datatype
            || !matches!(tensor.datatype, Datatype::Bool | Datatype::Bytes)
        {
            return Ok(());
        }
        let message = format!(
            "{written} is {}, but a converter carries numbers",
            tensor.datatype
        );
        let mut error = self.config.error(&written.span_of("data_type"), message);
        error.option = tensor.converter.as_ref().map(|(_, key)| *key);
        Err(error)
    }
}

/// A converted tensor is filled as `f32`. A standard converter changes nothing.
fn element(datatype: Datatype, converter: Option<&str>) -> Datatype {
    match converter {
        Some(name) if !name.ends_with("StandardConverter") => Datatype::Fp32,
        _ => datatype,
    }
}

fn check_rename(
    language: &Language,
    name: &str,
    taken: &[&str],
    key: OptionKey,
) -> Result<(), Diagnostic> {
    if language.is_member(name, taken) {
        return Ok(());
    }
    let help = format!(
        "use a snake_case name that {} leaves free, such as `{}`",
        language.name,
        language.member(name, "tensor", taken)
    );
    let message = format!(
        "{} cannot be a tensor's {} name",
        quoted(name),
        language.name
    );
    Err(Diagnostic::error(message).help(help).caused_by(key))
}
