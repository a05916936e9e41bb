//! The options that type a scaffold's copy of a model as the original was typed.

use sonic_repository::PREPROCESS_FILE;
use sonic_schema::Kind;

use super::quote;
use super::typed::TypedModel;

/// The options in two spellings, less the config, the prefix and the target.
pub(super) struct Choices {
    /// For the derive.
    pub(super) attributes: Vec<String>,
    /// For `sonic-codegen bindings`.
    flags: Vec<String>,
}

impl Choices {
    /// `folder` holds the copy.
    pub(super) fn new(typed: &TypedModel<'_>, folder: &str) -> Self {
        let options = &typed.options;
        let (mut attributes, mut flags) = (Vec::new(), Vec::new());
        if options.preprocess.is_some() {
            let path = format!("{folder}/{PREPROCESS_FILE}");
            attributes.push(format!("preprocess = {path:?}"));
            flags.push(format!("--preprocess={path}"));
        }
        if let Some(version) = &options.version {
            attributes.push(format!("version = {version:?}"));
            flags.push(format!("--model-version={version}"));
        }
        if let Some(names) = &options.outputs {
            attributes.push(format!("outputs = {names:?}"));
            flags.extend(names.iter().map(|name| format!("--outputs={name}")));
        }
        for tensor in &options.tensors {
            let name = &tensor.name;
            if let Some(rename) = &tensor.rename {
                attributes.push(format!("tensor({name:?}, rename = {rename:?})"));
                flags.push(format!("--rename={name}={rename}"));
            }
            if tensor.optional {
                attributes.push(format!("output({name:?}, optional)"));
                flags.push(format!("--optional-output={name}"));
            }
        }

        // The configs of an ensemble's steps are not copied, so options stand in for them.
        let (kind, said) = (typed.model.kind, Kind::of(&typed.loaded.config));
        let mut kind_flags = Vec::new();
        if let Some(id) = kind.id_name().filter(|_| kind.sequence != said.sequence) {
            attributes.push(format!("sequence = {id:?}"));
            kind_flags.push(format!("--sequence={id}"));
        }
        if kind.decoupled && !said.decoupled {
            attributes.push("decoupled".to_owned());
            kind_flags.push("--decoupled".to_owned());
        }

        let is_lenient = typed.arguments.reading.allow_unknown_fields;
        let switches = [
            options.testing.then_some("testing"),
            options.no_labels.then_some("no_labels"),
            is_lenient.then_some("allow_unknown_fields"),
        ];
        for switch in switches.into_iter().flatten() {
            attributes.push(switch.to_owned());
            flags.push(format!("--{}", switch.replace('_', "-")));
        }
        flags.extend(kind_flags);
        Self { attributes, flags }
    }

    /// The command that prints the bindings, with these options after its `first` arguments.
    pub(super) fn bindings_command(&self, first: &[String]) -> String {
        let words = first.iter().chain(&self.flags);
        let words: Vec<_> = words.map(|word| quote::shell(word)).collect();
        format!("sonic-codegen bindings {}", words.join(" "))
    }
}
