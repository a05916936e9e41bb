//! From the arguments to a config, and to the options for typing it.

use sonic_repository::network::{Host, Reading};
use sonic_repository::{Found, Loaded};
use sonic_schema::{
    Config, DeclaredTensor, Diagnostic, Options, ParseOptions, Side, TensorOptions,
};

use crate::args::{ModelArgs, ReadingArgs, TypeArgs};
use crate::console::{self, shown};
use crate::error::Result;
use crate::server;

impl From<&ReadingArgs> for Reading {
    fn from(arguments: &ReadingArgs) -> Self {
        Self {
            options: ParseOptions {
                allow_unknown_fields: arguments.allow_unknown_fields,
            },
            max_batch_size: arguments.max_batch_size,
            host: Host::Triton,
            trial: sonic_server::trial,
            warn: console::show,
        }
    }
}

impl ModelArgs {
    pub(crate) fn load(&self, types: &TypeArgs) -> Result<Loaded> {
        let found = self.find(types.pinned_version())?;
        // The types would batch as the config says, and not as was asked.
        let written = found.config.max_batch_size();
        if found.networks.is_empty()
            && (self.reading.max_batch_size).is_some_and(|asked| i64::from(asked) != written)
        {
            let path = shown(found.config.source().path());
            let problem = format!("`--max-batch-size` cannot change {path}, which says {written}");
            let help = "the flag is for a config that is completed from a network. Edit this one";
            return Err(Diagnostic::error(problem).help(help).into());
        }
        Ok(found.complete(Reading::from(&self.reading))?)
    }

    pub(crate) fn find(&self, pinned: Option<i64>) -> Result<Found> {
        let model = self.model.as_deref().expect("clap requires MODEL");
        if let Some(address) = &self.from_server {
            let name = model.to_string_lossy();
            return Ok(Found {
                config: server::fetch_config(address, self.config.as_deref(), &name)?,
                has_config: true,
                folder: None,
                networks: Vec::new(),
                pinned,
            });
        }
        match sonic_repository::models(model).unwrap_or_default().first() {
            Some(first) if first != model => {
                let problem = format!("{} is a model repository", model.display());
                let help = format!("name one model in it, such as {}", first.display());
                Err(Diagnostic::error(problem).help(help).into())
            }
            _ => Ok(Found::at(model, Reading::from(&self.reading), pinned)?),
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
    pub(crate) fn pinned_version(&self) -> Option<i64> {
        self.model_version.as_ref()?.parse().ok()
    }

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
            target: self.target.into(),
            prefix: self.name.clone(),
            version: self.model_version.clone(),
            outputs: sonic_repository::output_names(config, &self.outputs),
            tensors: self.rename.iter().map(rename).chain(optional).collect(),
            preprocess: self.preprocess.clone(),
            no_labels: self.no_labels,
            sequence: self.sequence.clone(),
            decoupled: self.decoupled,
            testing: false,
        }
    }
}
