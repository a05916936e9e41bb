//! Runs a model's ONNX file on rten.

mod bind;
mod codec;
mod exact;
mod graph;
mod weights;

use std::sync::Arc;
use std::time::Instant;

use rten::ThreadPool;
use rten_tensor::Layout;
use sonic_client::convert::Losses;
use sonic_schema::Config;

use self::bind::{Binder, Binding};
use self::graph::Graph;
use crate::emulation::Emulation;
use crate::engine::{Computed, Contents, Engine, Fault};
use crate::error::Error;
use crate::tensor::Tensors;

/// A network with a binding for each tensor of its config.
#[derive(Debug)]
pub(crate) struct Onnx {
    graph: Graph,
    inputs: Vec<Binding>,
    outputs: Vec<Binding>,
}

impl Onnx {
    /// Loads a version's network, and gives `tensors` the names and types that `emulation` announces.
    pub(crate) fn load(
        config: &Config,
        version: i64,
        tensors: &mut Tensors,
        emulation: Option<&Emulation>,
    ) -> Result<Self, Error> {
        let graph = Graph::load(config, version)?;
        let binder = Binder {
            config,
            graph: &graph,
            emulation,
        };
        let misfit = |reason| Error::at(config.source().path(), reason);
        Ok(Self {
            inputs: binder.inputs(&mut tensors.inputs).map_err(misfit)?,
            outputs: binder.outputs(&mut tensors.outputs).map_err(misfit)?,
            graph,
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
        let values = self.graph.run(decoded, &nodes, pool);
        let (values, computing) = (values.map_err(Fault::Network)?, began..Instant::now());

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

    fn is_stand_in(&self) -> bool {
        self.graph.is_stand_in()
    }
}
