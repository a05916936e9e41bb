//! How to call a model on a server that has passed the check.

use super::Codec;
use super::remote::Remote;
use crate::Datatype;
use crate::settled::Converters;
use crate::tensor::TensorSpec;

/// How to call one model on one server.
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub(crate) struct Plan {
    /// What runs the network, if the server says so.
    pub(crate) engine: Option<String>,
    pub(crate) model: String,
    /// The version is empty if the server knows no versions.
    pub(crate) version: String,
    /// Whether tensors have a batch dimension.
    pub(crate) batches: bool,
    pub(crate) max_entries: usize,
    /// Whether a request gets any number of responses.
    pub(crate) decoupled: bool,
    /// The tensors are in the server's order, because FaaST reads them by position.
    pub(crate) inputs: Vec<WireTensor>,
    pub(crate) outputs: Vec<WireTensor>,
    pub(crate) converters: Converters,
    /// Whether the backend is one that never writes to an input in shared memory.
    pub(crate) spares_inputs: bool,
    /// Whether the tensors are taken from our config, since the server lists none.
    pub(crate) is_assumed: bool,
    /// What could not be checked, or looks wrong but may be meant.
    pub(crate) warnings: Vec<String>,
    /// Why the server gave no index, if it was asked for one.
    pub(crate) no_index: Option<String>,
}

/// One tensor as one server has it.
pub(crate) struct WireTensor {
    /// The tensor's place in the signature.
    pub(crate) index: usize,
    pub(crate) spec: &'static TensorSpec,
    /// The name with any converter suffix, which Triton wants back.
    pub(crate) name: String,
    pub(crate) datatype: Datatype,
    pub(crate) codec: Codec,
    /// The converter that the server applies itself.
    pub(crate) remote: Option<Remote>,
}

impl WireTensor {
    /// The size on the wire of what takes `bytes` in the producer.
    pub(crate) fn wire_size(&self, bytes: usize) -> usize {
        rescale(bytes, self.spec.datatype, self.datatype)
    }

    /// The size in the producer of what takes `bytes` on the wire.
    pub(crate) fn host_size(&self, bytes: usize) -> usize {
        rescale(bytes, self.datatype, self.spec.datatype)
    }

    /// The size on the wire that every entry has, if there is one.
    pub(crate) fn stride(&self) -> Option<usize> {
        self.spec.stride().map(|bytes| self.wire_size(bytes))
    }
}

fn rescale(bytes: usize, from: Datatype, to: Datatype) -> usize {
    bytes / from.size().unwrap_or(1) * to.size().unwrap_or(1)
}
