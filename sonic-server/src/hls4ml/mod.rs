//! Runs a model on the C simulation of a compiled hls4ml project, which quantises every layer.

mod bind;
mod library;
mod pair;
mod project;
mod settings;
mod source;
mod weights;
mod wire;

use std::path::Path;
use std::time::Instant;

use sonic_client::convert::Losses;
use sonic_proto::DESIGN_PARAMETER;
use sonic_schema::{Config, Side};

use self::bind::{Binder, Binding};
use self::library::Library;
use self::project::Project;
use crate::emulation::Emulation;
use crate::engine::{Computed, Contents, Engine, Fault};
use crate::error::Error;
use crate::tensor::Tensors;
use crate::threads::Threads;

/// A project's library, with a binding for each tensor of the config.
#[derive(Debug)]
pub(crate) struct Simulation {
    library: Library,
    design: String,
    inputs: Vec<Binding>,
    outputs: Vec<Binding>,
}

impl Simulation {
    /// Runs no code of the project in `folder` until it is known to fit the config.
    /// Also gives `tensors` the names and types that `emulation` announces.
    pub(crate) fn load(
        folder: &Path,
        config: &Config,
        tensors: &mut Tensors,
        emulation: &Emulation,
    ) -> Result<Self, Error> {
        let project = Project::read(folder)?;
        let binder = Binder {
            folder,
            config,
            emulation,
        };
        let inputs = binder.bind_all(Side::Input, &mut tensors.inputs, &project.inputs)?;
        let outputs = binder.bind_all(Side::Output, &mut tensors.outputs, &project.outputs)?;
        let bindings = || inputs.iter().chain(&outputs);
        if bindings().any(|own| own.has_batch) && !bindings().all(|own| own.has_batch) {
            let reason = "a first dimension of -1 counts a project's entries, so all tensors or none must have it";
            return Err(Error::at(config.source().path(), reason));
        }
        Ok(Self {
            inputs,
            outputs,
            design: project.design()?,
            library: Library::load(&project)?,
        })
    }
}

impl Engine for Simulation {
    fn parameters(&self) -> Vec<(&'static str, &str)> {
        vec![(DESIGN_PARAMETER, &self.design)]
    }

    fn run(
        &self,
        inputs: &mut [Contents],
        outputs: &[usize],
        _: &Threads,
    ) -> Result<Computed, Fault> {
        let mut arguments = vec![Vec::new(); self.inputs.len()];
        let mut counted = None;
        for input in inputs {
            let binding = &self.inputs[input.position];
            let values = binding.wire.decode(&input.data, &mut input.losses);
            // Without `max_batch_size`, nothing has held the inputs to one length.
            let own = values.len() / binding.entry_len();
            let entries = *counted.get_or_insert(own);
            if own != entries {
                let reason = format!("it has {own} entries, but another input has {entries}");
                return Err(Fault::Input(input.position, reason));
            }
            arguments[binding.argument] = values;
        }
        let entries = counted.unwrap_or(0);

        let began = Instant::now();
        let results = self.library.run(arguments, entries);
        let (results, computing) = (results.map_err(Fault::Network)?, began..Instant::now());

        let outputs = outputs.iter().map(|&position| {
            let binding = &self.outputs[position];
            Contents {
                position,
                shape: binding.shape(entries),
                data: binding.wire.encode(&results[binding.argument]).into(),
                losses: Losses::default(),
            }
        });
        Ok((outputs.collect(), computing))
    }
}
