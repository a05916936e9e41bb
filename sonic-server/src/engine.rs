//! What runs a model: rten on an ONNX file, or the simulation of an hls4ml project.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use rten::ThreadPool;
use sonic_client::convert::Losses;

/// Tensors are known by their positions in the config, and have the shapes that the network has.
pub(crate) trait Engine: Debug + Send + Sync {
    /// Blocks while computing `outputs`, and adds to the losses of `inputs`.
    fn run(
        &self,
        inputs: &mut [Contents],
        outputs: &[usize],
        pool: Arc<ThreadPool>,
    ) -> Result<Computed, Fault>;

    /// The config parameter, and its value, that tells clients of results other than the real
    /// network's in floats.
    fn parameter(&self) -> Option<(&'static str, &str)>;
}

/// One tensor of a request or a reply, in its wire type. `data` has the size that `shape` asks for.
pub(crate) struct Contents {
    pub position: usize,
    pub shape: Vec<usize>,
    pub data: Bytes,
    /// What a converter on this side of the wire could not represent.
    pub losses: Losses,
}

/// The outputs in the order asked for, and when the network began and ended.
pub(crate) type Computed = (Vec<Contents>, Range<Instant>);

/// Where a run failed, and why.
pub(crate) enum Fault {
    Input(usize, String),
    Network(String),
    Output(usize, String),
}
