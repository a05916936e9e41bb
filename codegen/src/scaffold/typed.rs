//! The model of a scaffold, and the scaffold's copy of all that its types are made from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sonic_repository::{Loaded, PREPROCESS_FILE, data_files};
use sonic_schema::{Diagnostic, Model, OptionKey, Options};

use super::folder::{self, Page};
use crate::args::{ModelArgs, ScaffoldArgs};
use crate::console::{self, shown};
use crate::error::Result;

/// A checked model, with where it was found and how it was typed.
pub(super) struct TypedModel<'a> {
    pub(super) arguments: &'a ModelArgs,
    pub(super) loaded: Loaded,
    pub(super) options: Options,
    pub(super) model: Model,
}

impl<'a> TypedModel<'a> {
    pub(super) fn load(arguments: &'a ModelArgs, scaffold: &ScaffoldArgs) -> Result<Self> {
        let loaded = arguments.load(&scaffold.types)?;
        let mut options = arguments.options(&scaffold.types, &loaded.config);
        if options.preprocess.is_none() && !scaffold.no_preprocess {
            options.preprocess = loaded.preprocess_file();
        }
        options.testing = options.target.is_rust();
        // A file that nobody asked for may be to blame, so an error in it says how to do without.
        let model = Model::new(&loaded.config, &options).inspect_err(|problems| {
            if problems[0].option == Some(OptionKey::Preprocess) {
                let warning = Diagnostic::warning("the model's named features cannot be generated");
                console::show(&warning.help("`--no-preprocess` scaffolds plain tensors instead"));
            }
        })?;
        Ok(Self {
            arguments,
            loaded,
            options,
            model,
        })
    }

    /// Whether the scaffold gets the network too, since the user's folder has no whole config.
    pub(super) fn carries_network(&self) -> bool {
        !self.loaded.networks.is_empty()
    }

    /// Writes the scaffold `name` to `root`, with the model's files in `model_folder` below it.
    pub(super) fn write(
        &self,
        name: &str,
        root: &Path,
        model_folder: &str,
        pages: &[Page],
    ) -> Result {
        folder::write(root, &self.copies(Path::new(model_folder)), pages)?;
        console::say(&format!("Created {name} in {}", root.display()));
        if self.carries_network() {
            let folder = shown(&root.join(model_folder));
            console::say(&format!(
                "The completed config and a copy of the network are in {folder}"
            ));
        }
        Ok(())
    }

    /// The files beside the config. Each path below `folder` leads to the file to copy there.
    fn copies(&self, folder: &Path) -> BTreeMap<PathBuf, PathBuf> {
        let config = &self.loaded.config;
        let mut copies = BTreeMap::new();
        for network in &self.loaded.networks {
            let (to, from) = (folder.join(&network.file.place), &network.file.path);
            let weights = network.weight_files.iter();
            copies.extend(weights.map(|name| (to.with_file_name(name), from.with_file_name(name))));
            copies.insert(to, from.clone());
        }
        let mut named = Vec::new();
        if self.carries_network() {
            // A server reads these files as it loads the network.
            named.extend(config.checksums().into_iter().map(|checksum| checksum.file));
            named.extend(data_files(config));
        }
        if self.arguments.from_server.is_none() {
            let outputs = config.outputs().into_iter();
            named.extend(outputs.filter_map(|output| output.label_filename.map(str::to_owned)));
        }
        for name in named {
            let from = config.file(&name).filter(|from| from.is_file());
            copies.extend(from.map(|from| (folder.join(name), from)));
        }
        if let Some(from) = &self.options.preprocess {
            copies.insert(folder.join(PREPROCESS_FILE), from.clone());
        }
        copies
    }
}
