//! `sonic-codegen MODEL --target cmssw`, which makes a package in CMSSW's layout.

mod pages;

use std::io::Write;
use std::path::PathBuf;

use sonic_schema::Model;

use super::choices::Choices;
use super::quote;
use super::typed::TypedModel;
use crate::args::ScaffoldArgs;
use crate::cmssw::{ModuleKind, PackageName};
use crate::error::Result;

/// The names and paths in a package.
pub(super) struct CmsswPackage<'a> {
    typed: &'a TypedModel<'a>,
    model: &'a Model,
    package: &'a PackageName,
    kind: ModuleKind,
    folder: PathBuf,
}

impl<'a> CmsswPackage<'a> {
    pub(super) fn new(
        typed: &'a TypedModel<'a>,
        package: &'a PackageName,
        arguments: &ScaffoldArgs,
    ) -> Self {
        let folder = arguments.out.clone();
        Self {
            typed,
            model: &typed.model,
            package,
            kind: arguments.module.unwrap_or_default(),
            folder: folder.unwrap_or_else(|| package.to_string().into()),
        }
    }

    /// Writes the package, and prints the command that builds and runs it.
    pub(super) fn write(&self, out: &mut impl Write) -> Result {
        let (typed, name) = (self.typed, self.package.to_string());
        typed.write(&name, &self.folder, &self.model_folder(), &pages::all(self))?;
        let enter = quote::cd(&self.folder);
        let run = format!("cmsRun {} --address HOST", self.test_path());
        Ok(writeln!(out, "{enter} && scram b && {run}")?)
    }

    fn class(&self) -> String {
        format!("{}{:?}", self.model.prefix, self.kind)
    }

    /// The label that CMSSW's build gives the module and its `_cfi` file: `HGCalProducer` becomes
    /// `hgCalProducer`.
    fn label(&self) -> String {
        let mut label = self.class();
        let capitals = label.bytes().take_while(u8::is_ascii_uppercase).count();
        label[..(capitals - 1).max(1)].make_ascii_lowercase();
        label
    }

    fn header_path(&self) -> String {
        format!("plugins/{}Model.h", self.model.prefix)
    }

    fn test_path(&self) -> String {
        format!("test/{}_cfg.py", self.label())
    }

    /// `FileInPath` takes no spaces, so a name that is not plain gives way to the prefix.
    fn model_folder(&self) -> String {
        let (name, prefix) = (&self.model.name, &self.model.prefix);
        let is_plain = name.starts_with(char::is_alphanumeric) && quote::is_plain(name);
        format!("data/models/{}", if is_plain { name } else { prefix })
    }

    /// The most entries that the module makes up for an event.
    fn most_entries(&self) -> usize {
        self.model.max_batch_size.clamp(1, 2)
    }

    /// The command that prints the header, from the package's folder.
    fn bindings_command(&self) -> String {
        let folder = self.model_folder();
        Choices::new(self.typed, &folder).bindings_command(&[
            folder,
            "--target=cmssw".to_owned(),
            format!("--package={}", self.package),
            format!("--name={}", self.model.prefix),
        ])
    }
}
