//! What runs a model: rten on an ONNX file, or the simulation of an hls4ml project.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use rten::ThreadPool;
use sonic_client::convert::Losses;

/// Tensors are known by their positions in the config, and have the shapes that the network has.
pub(crate) trait Engine: Debug + Send + Sync {
    /// Blocks while it computes `outputs`.
    fn run(
        &self,
        inputs: &[Input],
        outputs: &[usize],
        pool: Arc<ThreadPool>,
    ) -> Result<Computed, Fault>;

    fn is_stand_in(&self) -> bool {
        false
    }

    /// Tells apart the engines that do not compute the network in floats.
    fn design(&self) -> Option<&str> {
        None
    }
}

/// `data` has the size that `shape` asks for.
pub(crate) struct Input {
    pub position: usize,
    pub shape: Vec<usize>,
    pub data: Bytes,
}

pub(crate) struct Output {
    pub shape: Vec<usize>,
    pub data: Vec<u8>,
    pub losses: Losses,
}

pub(crate) struct Computed {
    /// In the order of the request, as are the outputs.
    pub input_losses: Vec<Losses>,
    pub outputs: Vec<Output>,
    /// When the network began and ended.
    pub began: Instant,
    pub ended: Instant,
}

/// Where a run failed, and why.
pub(crate) enum Fault {
    Input(usize, String),
    Network(String),
    Output(usize, String),
}
