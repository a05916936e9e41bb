//! What a network takes and gives.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use prost::bytes::Bytes;
use sonic_schema::{Datatype, Diagnostic, Side};
use sonic_text::{quoted, shown};

use super::locate::NetworkFile;

/// What a network takes and gives, in its file's order.
#[derive(Clone, Debug)]
pub struct Network {
    /// The file that was read.
    pub file: NetworkFile,
    /// The inputs that a caller must give.
    pub inputs: Vec<Port>,
    /// The inputs that have a value in the file, which a caller may replace.
    pub defaults: Vec<Port>,
    /// The outputs, of which there is at least one.
    pub outputs: Vec<Port>,
    /// The files that hold the weights, by their paths from the network's folder.
    pub weight_files: BTreeSet<PathBuf>,
    /// Whether the network is an estimator of scikit-learn's kind, which answers each row by itself.
    pub(super) is_estimator: bool,
    /// The labels of each output that was a `ZipMap`.
    pub(super) labels: BTreeMap<String, Vec<String>>,
    /// What a local engine loads in place of the file, which ends in a `ZipMap`.
    pub rewritten: Option<Bytes>,
    /// Where an engine keeps what it has loaded, so that a trial and a server load the file once.
    pub loaded: OnceLock<Arc<dyn Any + Send + Sync>>,
}

/// An input or output of a network.
#[derive(Clone, Debug)]
pub struct Port {
    /// The name in the file.
    pub name: String,
    /// The tensor, or else what the port is instead, such as "a sequence".
    pub tensor: Result<TensorType, &'static str>,
}

/// What a network declares of a tensor.
#[derive(Clone, Debug)]
pub struct TensorType {
    /// The datatype, or else ONNX's name for one that Triton lacks.
    pub datatype: Result<Datatype, String>,
    /// The sizes, with -1 for any. `None` if not even the rank is declared.
    pub shape: Option<Vec<i64>>,
    /// The exporter's name for each axis that it declares, such as `batch_size`, or an empty string.
    pub(super) axis_names: Vec<String>,
}

impl Port {
    /// The datatype, if the port is a tensor of one that Triton has.
    #[must_use]
    pub fn datatype(&self) -> Option<Datatype> {
        self.tensor.as_ref().ok()?.datatype.as_ref().ok().copied()
    }
}

impl Network {
    /// The file's path, for a message.
    pub(super) fn shown(&self) -> String {
        shown(&self.file.path)
    }

    /// The inputs that a caller must give, then the outputs.
    pub(super) fn ports(&self) -> impl Iterator<Item = (Side, &Port)> {
        let inputs = self.inputs.iter().map(|port| (Side::Input, port));
        inputs.chain(self.outputs.iter().map(|port| (Side::Output, port)))
    }

    /// The tensor at one of the ports.
    pub(super) fn tensor<'a>(
        &self,
        side: Side,
        port: &'a Port,
    ) -> Result<&'a TensorType, Diagnostic> {
        port.tensor.as_ref().map_err(|what| {
            let (name, file) = (quoted(&port.name), self.shown());
            let message = format!("{side} {name} of {file} is {what}, but Triton serves only tensors");
            let help = "export the network with tensors in its place; for a classifier, skl2onnx has \
                the option `zipmap=False`";
            Diagnostic::error(message).help(help)
        })
    }
}
