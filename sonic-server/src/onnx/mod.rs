//! Runs a model's ONNX file on rten.

mod bind;
mod codec;
mod exact;
mod network;
mod weights;

use std::sync::Arc;
use std::time::Instant;

use rten::ThreadPool;
use rten_tensor::Layout;
use sonic_client::convert::Losses;
use sonic_proto::inference::ModelConfig;

use self::bind::{Binder, Port};
pub(crate) use self::network::Network;
use crate::Emulation;
use crate::engine::{Computed, Engine, Fault, Input, Output};
use crate::tensor::Tensors;

/// A network with a port for each tensor of its config.
#[derive(Debug)]
pub(crate) struct Onnx {
    network: Network,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
}

impl Onnx {
    /// Also gives `tensors` the names and types that `emulation` announces.
    pub(crate) fn bind(
        network: Network,
        config: &ModelConfig,
        tensors: &mut Tensors,
        emulation: Option<&Emulation>,
    ) -> Result<Self, String> {
        let binder = Binder {
            config,
            network: &network,
            emulation,
        };
        Ok(Self {
            inputs: binder.inputs(&mut tensors.inputs)?,
            outputs: binder.outputs(&mut tensors.outputs)?,
            network,
        })
    }
}

impl Engine for Onnx {
    fn run(
        &self,
        inputs: &[Input],
        outputs: &[usize],
        pool: Arc<ThreadPool>,
    ) -> Result<Computed, Fault> {
        let mut input_losses = vec![Losses::default(); inputs.len()];
        let decoded = inputs.iter().zip(&mut input_losses).map(|(input, losses)| {
            let Port { node, codec } = &self.inputs[input.position];
            let refuse = |reason| Fault::Input(input.position, reason);
            let node =
                node.ok_or_else(|| refuse("rten cannot set this input, so leave it out".into()))?;
            Ok((
                node,
                codec
                    .decode(&input.data, &input.shape, losses)
                    .map_err(refuse)?,
            ))
        });
        let decoded = decoded.collect::<Result<_, _>>()?;
        let nodes: Vec<_> = outputs
            .iter()
            .filter_map(|&i| self.outputs[i].node)
            .collect();

        let began = Instant::now();
        let values = self
            .network
            .run(decoded, &nodes, pool)
            .map_err(Fault::Network)?;
        let ended = Instant::now();

        let encoded = outputs.iter().zip(values).map(|(&position, value)| {
            let (shape, mut losses) = (value.shape().to_vec(), Losses::default());
            let data = self.outputs[position].codec.encode(value, &mut losses);
            let data = data.map_err(|reason| Fault::Output(position, reason))?;
            Ok(Output {
                shape,
                data,
                losses,
            })
        });
        Ok(Computed {
            input_losses,
            outputs: encoded.collect::<Result<_, _>>()?,
            began,
            ended,
        })
    }

    fn is_stand_in(&self) -> bool {
        self.network.is_stand_in()
    }
}
