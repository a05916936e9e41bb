//! Runs a model's ONNX file on rten.

mod bind;
mod codec;
mod exact;
mod load;
mod weights;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use rten::{RunOptions, ThreadPool};
use rten_tensor::Layout;
use sonic_client::convert::Losses;
use sonic_proto::STAND_IN_PARAMETER;
use sonic_repository::network::local_file;
use sonic_schema::{Config, Side};

use self::bind::{Binder, Binding};
use crate::emulation::Emulation;
use crate::engine::{Computed, Contents, Engine, Fault};
use crate::error::Error;
use crate::tensor::Tensors;

/// A network with a binding for each tensor of its config.
#[derive(Debug)]
pub(crate) struct Onnx {
    path: PathBuf,
    model: rten::Model,
    inputs: Vec<Binding>,
    outputs: Vec<Binding>,
}

impl Onnx {
    /// Loads a version's ONNX file, whatever platform the config names.
    /// Also gives `tensors` the names and types that `emulation` announces.
    pub(crate) fn load(
        config: &Config,
        version: i64,
        tensors: &mut Tensors,
        emulation: Option<&Emulation>,
    ) -> Result<Self, Error> {
        let path = local_file(config, version);
        if !path.exists() {
            return Err(Error::at(&path, load::explain_absence(config, version)));
        }
        Self::load_file(config, path, tensors, emulation)
    }

    pub(crate) fn load_file(
        config: &Config,
        path: PathBuf,
        tensors: &mut Tensors,
        emulation: Option<&Emulation>,
    ) -> Result<Self, Error> {
        let model = load::load_exactly(&path).map_err(|reason| Error::at(&path, reason))?;
        let binder = Binder {
            config,
            path: &path,
            model: &model,
            emulation,
        };
        Ok(Self {
            inputs: binder.bind_all(Side::Input, &mut tensors.inputs)?,
            outputs: binder.bind_all(Side::Output, &mut tensors.outputs)?,
            path,
            model,
        })
    }
}

impl Engine for Onnx {
    fn run(
        &self,
        inputs: &mut [Contents],
        outputs: &[usize],
        pool: Arc<ThreadPool>,
    ) -> Result<Computed, Fault> {
        let mut decoded = Vec::new();
        for input in inputs {
            let Binding { node, codec } = &self.inputs[input.position];
            let refuse = |reason| Fault::Input(input.position, reason);
            let unsettable = "rten cannot set this input, so leave it out";
            let node = node.ok_or_else(|| refuse(unsettable.to_owned()))?;
            let value = codec.decode(&input.data, &input.shape, &mut input.losses);
            decoded.push((node, value.map_err(refuse)?.into()));
        }
        let nodes = outputs.iter().filter_map(|&own| self.outputs[own].node);
        let nodes: Vec<_> = nodes.collect();

        let began = Instant::now();
        let options = RunOptions::default().with_thread_pool(Some(pool));
        let outcome = self.model.run(decoded, &nodes, Some(options));
        let computing = began..Instant::now();
        let values = outcome.map_err(|error| {
            let reason = exact::explain_failure(&error);
            Fault::Network(format!("{}: {reason}", self.path.display()))
        })?;

        let encoded = outputs.iter().zip(values).map(|(&position, value)| {
            let (shape, mut losses) = (value.shape().to_vec(), Losses::default());
            let data = self.outputs[position].codec.encode(value, &mut losses);
            let data = data.map_err(|reason| Fault::Output(position, reason))?;
            Ok(Contents {
                position,
                shape,
                data: data.into(),
                losses,
            })
        });
        Ok((encoded.collect::<Result<_, _>>()?, computing))
    }

    fn parameter(&self) -> Option<(&'static str, &str)> {
        let value = self.model.metadata().get(STAND_IN_PARAMETER)?;
        (value == "true").then_some((STAND_IN_PARAMETER, value))
    }
}
