//! Runs a model on the C simulation of a compiled hls4ml project, which quantises every layer.

mod bind;
mod design;
mod library;
mod pair;
mod project;
mod settings;
mod source;
mod weights;
mod wire;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use rten::ThreadPool;
use sonic_client::convert::Losses;
use sonic_proto::inference::ModelConfig;

use self::bind::{Binder, Port};
use self::library::Library;
use self::project::Project;
use crate::engine::{Computed, Engine, Fault, Input, Output};
use crate::tensor::Tensors;
use crate::{Emulation, Error};

/// A project's library, with a port for each tensor of the config.
#[derive(Debug)]
pub(crate) struct Simulation {
    library: Library,
    design: String,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
}

impl Simulation {
    /// Runs no code of the project in `folder` until it is known to fit the config, read from `path`.
    /// Also gives `tensors` the names and types that `emulation` announces.
    pub(crate) fn load(
        folder: &Path,
        path: &Path,
        config: &ModelConfig,
        tensors: &mut Tensors,
        emulation: &Emulation,
    ) -> Result<Self, Error> {
        let project = Project::read(folder)?;
        let binder = Binder {
            folder,
            config,
            emulation,
        };
        let misfit = |reason| Error::at(path, reason);
        let inputs = binder
            .bind_all("input", &mut tensors.inputs, &project.inputs)
            .map_err(misfit)?;
        let outputs = binder
            .bind_all("output", &mut tensors.outputs, &project.outputs)
            .map_err(misfit)?;
        let ports = || inputs.iter().chain(&outputs);
        if ports().any(|port| port.has_batch) && !ports().all(|port| port.has_batch) {
            return Err(Error::at(
                path,
                "a first dimension of -1 counts a project's entries, so all tensors or none must have it",
            ));
        }
        Ok(Self {
            inputs,
            outputs,
            design: design::name(&project)?,
            library: Library::load(&project)?,
        })
    }
}

impl Engine for Simulation {
    fn design(&self) -> Option<&str> {
        Some(&self.design)
    }

    fn run(
        &self,
        inputs: &[Input],
        outputs: &[usize],
        _: Arc<ThreadPool>,
    ) -> Result<Computed, Fault> {
        let mut input_losses = vec![Losses::default(); inputs.len()];
        let mut arguments = vec![Vec::new(); self.inputs.len()];
        let mut counted = None;
        for (input, losses) in inputs.iter().zip(&mut input_losses) {
            let port = &self.inputs[input.position];
            let values = port.wire.decode(&input.data, losses);
            // Without `max_batch_size`, nothing has held the inputs to one length.
            let own = values.len() / port.entry_len();
            let entries = *counted.get_or_insert(own);
            if own != entries {
                let reason = format!("it has {own} entries, but another input has {entries}");
                return Err(Fault::Input(input.position, reason));
            }
            arguments[port.argument] = values;
        }
        let entries = counted.unwrap_or(0);

        let began = Instant::now();
        let results = self
            .library
            .run(arguments, entries)
            .map_err(Fault::Network)?;
        let ended = Instant::now();

        let outputs = outputs.iter().map(|&position| {
            let port = &self.outputs[position];
            Output {
                shape: port.shape(entries),
                data: port.wire.encode(&results[port.argument]),
                losses: Losses::default(),
            }
        });
        Ok(Computed {
            input_losses,
            outputs: outputs.collect(),
            began,
            ended,
        })
    }
}
