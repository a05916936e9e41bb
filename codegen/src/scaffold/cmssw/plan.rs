//! The names and paths in a package.

use std::path::PathBuf;

use sonic_repository::Loaded;
use sonic_schema::{Model, Options, Tensor};

use super::{Kind, PackageName};
use crate::args::{ModelArgs, ScaffoldArgs};
use crate::scaffold::{copies, quote};

pub(in crate::scaffold) struct Plan<'a> {
    pub(super) source: &'a ModelArgs,
    pub(super) loaded: &'a Loaded,
    pub(super) options: &'a Options,
    pub(super) model: &'a Model,
    pub(super) package: &'a PackageName,
    pub(super) kind: Kind,
    pub(super) folder: PathBuf,
}

impl<'a> Plan<'a> {
    pub(in crate::scaffold) fn new(
        source: &'a ModelArgs,
        arguments: &'a ScaffoldArgs,
        loaded: &'a Loaded,
        options: &'a Options,
        model: &'a Model,
    ) -> Self {
        let package = arguments.package.as_ref().expect("clap requires --package");
        let folder = arguments.out.clone();
        Self {
            source,
            loaded,
            options,
            model,
            package,
            kind: arguments.module.unwrap_or_default(),
            folder: folder.unwrap_or_else(|| package.to_string().into()),
        }
    }

    pub(super) fn class(&self) -> String {
        format!("{}{:?}", self.model.prefix, self.kind)
    }

    /// The label that CMSSW's build gives the module and its `_cfi` file: `HGCalProducer` becomes
    /// `hgCalProducer`.
    pub(super) fn label(&self) -> String {
        let mut label = self.class();
        let capitals = label.bytes().take_while(u8::is_ascii_uppercase).count();
        label[..(capitals - 1).max(1)].make_ascii_lowercase();
        label
    }

    pub(super) fn header_path(&self) -> String {
        format!("plugins/{}Model.h", self.model.prefix)
    }

    pub(super) fn test_path(&self) -> String {
        format!("test/{}_cfg.py", self.label())
    }

    /// `FileInPath` takes no spaces, so a name that is not plain gives way to the prefix.
    pub(super) fn model_folder(&self) -> String {
        let (name, prefix) = (&self.model.name, &self.model.prefix);
        let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        format!("data/models/{}", if is_plain { name } else { prefix })
    }

    /// The most entries that the module makes up for an event.
    pub(super) fn most_entries(&self) -> usize {
        self.model.max_batch_size.clamp(1, 2)
    }

    /// The selected outputs as the config names them, with any converter suffix.
    pub(super) fn output_names(&self) -> impl Iterator<Item = String> {
        let outputs = self.model.outputs.iter();
        outputs.map(Tensor::config_name)
    }

    /// The command that prints the header, from the package's folder.
    pub(super) fn bindings_command(&self) -> String {
        let folder = self.model_folder();
        let mut words = vec![
            folder.clone(),
            "--target=cmssw".to_owned(),
            format!("--package={}", self.package),
            format!("--name={}", self.model.prefix),
        ];
        words.extend(copies::flags(self.source, self.options, &folder));
        let words: Vec<_> = words.iter().map(|word| quote::shell(word)).collect();
        format!("sonic-codegen bindings {}", words.join(" "))
    }
}
