//! From the arguments to a config, and to the options for typing it.

use std::path::Path;

use sonic_schema::{
    Config, DeclaredTensor, Diagnostic, Options, ParseOptions, Side, TensorOptions,
};

use crate::args::{ModelArgs, Target, TypeArgs};
use crate::error::Result;
use crate::{console, repository, server};

/// Reads a config from disk, and shows its warnings.
pub(crate) fn config(path: &Path, allow_unknown_fields: bool) -> Result<Config> {
    let options = ParseOptions {
        allow_unknown_fields,
    };
    let config = Config::load(path, options)?;
    config.warnings().iter().for_each(console::show);
    Ok(config)
}

impl ModelArgs {
    pub(crate) fn load(&self) -> Result<Config> {
        let model = self.model.as_deref().expect("clap requires MODEL");
        match &self.from_server {
            Some(address) => {
                server::fetch_config(address, self.config.as_deref(), &model.to_string_lossy())
            }
            None => match repository::models(model).unwrap_or_default().first() {
                Some(first) if first != model => {
                    let problem = format!("{} is a model repository", model.display());
                    let help = format!("name one model in it, such as {}", first.display());
                    Err(Diagnostic::error(problem).help(help).into())
                }
                _ => config(model, self.allow_unknown_fields),
            },
        }
    }

    pub(crate) fn options(&self, types: &TypeArgs, config: &Config) -> Options {
        let mut options = types.options(config);
        // A server names its label files, but does not hand them out.
        let has_labels = |output: &DeclaredTensor<'_>| output.label_filename.is_some();
        options.no_labels |= self.from_server.is_some() && config.outputs().iter().any(has_labels);
        options
    }
}

impl TypeArgs {
    pub(crate) fn options(&self, config: &Config) -> Options {
        let rename = |(tensor, name): &(String, String)| TensorOptions {
            name: tensor.clone(),
            rename: Some(name.clone()),
            ..TensorOptions::default()
        };
        let optional = |output: &String| TensorOptions {
            name: output.clone(),
            side: Some(Side::Output),
            optional: true,
            ..TensorOptions::default()
        };
        let optional = self.optional_output.iter().map(optional);
        Options {
            target: match self.target {
                Target::Rust => sonic_schema::Target::Rust,
                Target::Python => sonic_schema::Target::Python,
                Target::Cpp => sonic_schema::Target::Cpp,
                Target::Cmssw => sonic_schema::Target::Cmssw,
            },
            prefix: self.name.clone(),
            version: self.model_version.clone(),
            outputs: (!self.outputs.is_empty()).then(|| self.output_names(config)),
            tensors: self.rename.iter().map(rename).chain(optional).collect(),
            preprocess: self.preprocess.clone(),
            no_labels: self.no_labels,
            sequence: self.sequence.clone(),
            decoupled: self.decoupled,
            testing: false,
        }
    }

    /// Commas separate names, unless they are part of one.
    fn output_names(&self, config: &Config) -> Vec<String> {
        let declared = config.outputs();
        let lists = self.outputs.iter().flat_map(|list| {
            let is_one_name = declared.iter().any(|output| output.name == list);
            list.split(move |c| c == ',' && !is_one_name)
        });
        lists.map(str::to_owned).collect()
    }
}
