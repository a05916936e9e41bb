//! From the arguments to a config, and to the options for typing it.

use sonic_repository::network::{Host, Reading};
use sonic_repository::{Found, Loaded};
use sonic_schema::{Config, DeclaredTensor, Options, ParseOptions, Side, TensorOptions};

use crate::args::{Language, ModelArgs, ReadingArgs, TypeArgs};
use crate::console;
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
            confirm_links: sonic_server::confirm_links,
            warn: console::show,
        }
    }
}

impl ModelArgs {
    pub(crate) fn load(&self, types: &TypeArgs) -> Result<Loaded> {
        let mut reading = Reading::from(&self.reading);
        if types.target == Language::Recipe {
            // As `sonic run` reads it, which takes networks that Triton does not.
            reading.host = Host::Local(sonic_server::measure);
        }
        let found = self.find_as(reading, types.pinned_version())?;
        Ok(found.complete_as_asked(reading)?)
    }

    pub(crate) fn find(&self, pinned: Option<i64>) -> Result<Found> {
        self.find_as(Reading::from(&self.reading), pinned)
    }

    fn find_as(&self, reading: Reading, pinned: Option<i64>) -> Result<Found> {
        let model = self.model.as_deref().expect("clap requires MODEL");
        match &self.from_server {
            Some(address) => {
                server::fetch_model(address, self.config.as_deref(), &model.to_string_lossy())
            }
            None => Ok(Found::one_at(model, reading, pinned)?),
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
