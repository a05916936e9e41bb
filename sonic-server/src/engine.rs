//! What runs a model: an ONNX file, or the simulation of an hls4ml project.

use std::fmt::Debug;
use std::ops::Range;
use std::time::Instant;

use bytes::Bytes;
use sonic_client::convert::Losses;

use crate::threads::Threads;

/// Tensors are known by their positions in the config, and have the shapes that the network has.
pub(crate) trait Engine: Debug + Send + Sync {
    /// Blocks while computing `outputs`, and adds to the losses of `inputs`.
    fn run(
        &self,
        inputs: &mut [Contents],
        outputs: &[usize],
        threads: &Threads,
    ) -> Result<Computed, Fault>;

    /// The config parameters, and their values, that tell clients how the results are made.
    fn parameters(&self) -> Vec<(&'static str, &str)>;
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
    /// The engine lacks something that the network needs, whatever the inputs' values.
    Unsupported(String),
    Output(usize, String),
}
