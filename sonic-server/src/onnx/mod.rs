//! Serves a model's ONNX file under the names and types of its config.

mod absent;
mod bind;
mod codec;
mod slices;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use sonic_client::convert::Losses;
use sonic_proto::{ENGINE_PARAMETER, STAND_IN_PARAMETER};
use sonic_repository::network::{Network, NetworkFile};
use sonic_schema::{Config, Side};

use self::bind::{Binder, Binding};
use self::slices::{run_in_slices, slice_bytes};
use crate::array::Array;
use crate::emulation::Emulation;
use crate::engine::{Computed, Contents, Engine, Fault};
use crate::error::Error;
use crate::runner::{self, Runner};
use crate::tensor::{Tensor, Tensors};
use crate::threads::Threads;

/// A network with a binding for each tensor of its config.
#[derive(Debug)]
pub(crate) struct Onnx {
    path: PathBuf,
    runner: Arc<dyn Runner>,
    inputs: Vec<Binding>,
    outputs: Vec<Binding>,
    /// `None` if a batch is run whole.
    slice_bytes: Option<usize>,
}

/// Reads what a version's file takes and gives.
pub(crate) fn read(config: &Config, file: &NetworkFile) -> Result<Network, Error> {
    if !file.path.exists() {
        return Err(Error::at(&file.path, absent::explain(config, file.version)));
    }
    file.read_locally().map_err(|problem| match &problem.help {
        Some(help) => Error::new(format!("{}; {help}", problem.message)),
        None => Error::new(&problem.message),
    })
}

impl Onnx {
    /// Also gives `tensors` the names and types that `emulation` announces.
    pub(crate) fn load(
        config: &Config,
        network: &Network,
        tensors: &mut Tensors,
        emulation: Option<&Emulation>,
    ) -> Result<Self, Error> {
        let path = network.file.path.clone();
        let binder = Binder {
            config,
            network,
            emulation,
        };
        let runner = runner::load(network).map_err(|reason| Error::at(&path, reason))?;
        let batches = config.max_batch_size() > 0;
        let is_fixed = |own: &Tensor| !own.shape[1..].contains(&-1);
        let runs_in_slices = runner.has_one_thread()
            && runner::is_small(network)
            && batches
            && tensors.outputs.iter().all(is_fixed);
        Ok(Self {
            slice_bytes: runs_in_slices.then(|| slice_bytes(tensors.inputs.iter().all(is_fixed))),
            runner,
            inputs: binder.bind_all(Side::Input, &mut tensors.inputs)?,
            outputs: binder.bind_all(Side::Output, &mut tensors.outputs)?,
            path,
        })
    }
}

impl Engine for Onnx {
    fn run(
        &self,
        inputs: &mut [Contents],
        outputs: &[usize],
        threads: &Threads,
    ) -> Result<Computed, Fault> {
        let mut given = Vec::new();
        for input in inputs.iter_mut() {
            let binding = &self.inputs[input.position];
            let array = Array {
                datatype: binding.datatype,
                shape: input.shape.clone(),
                data: binding.codec.decode(&input.data, &mut input.losses),
            };
            given.push((binding.name.as_str(), array));
        }
        let names = outputs.iter().map(|&own| self.outputs[own].name.as_str());
        let names: Vec<_> = names.collect();

        let began = Instant::now();
        let run = |given: &[(&str, Array)]| self.runner.run(given, &names, threads);
        let outcome = match self.slice_bytes {
            Some(bytes) => run_in_slices(&given, bytes, run),
            None => run(&given),
        };
        let computing = began..Instant::now();
        let made = outcome.map_err(|fault| match fault {
            Fault::Input(own, why) => Fault::Input(inputs[own].position, why),
            Fault::Output(own, why) => Fault::Output(outputs[own], why),
            Fault::Network(why) | Fault::Unsupported(why) => {
                Fault::Network(format!("{}: {why}", self.path.display()))
            }
        })?;

        let encoded = outputs.iter().zip(made).map(|(&position, array)| {
            let mut losses = Losses::default();
            Contents {
                position,
                data: (self.outputs[position].codec).encode(&array.data, &mut losses),
                shape: array.shape,
                losses,
            }
        });
        Ok((encoded.collect(), computing))
    }

    fn parameters(&self) -> Vec<(&'static str, &str)> {
        let mut parameters = vec![(ENGINE_PARAMETER, self.runner.engine())];
        if self.runner.metadata(STAND_IN_PARAMETER).as_deref() == Some("true") {
            parameters.push((STAND_IN_PARAMETER, "true"));
        }
        parameters
    }
}
