//! A model's ONNX network: where it is, what it takes and gives, and how that bears on the config.
//!
//! The rules are those of Triton's backend for ONNX Runtime, in its `src/onnxruntime.cc`:
//! <https://github.com/triton-inference-server/onnxruntime_backend>

mod batching;
mod compare;
mod complete;
mod fit;
mod locate;
mod onnx;
mod trial;
mod wire;

use std::collections::BTreeSet;
use std::path::PathBuf;

use prost::Message;
use sonic_proto::inference::ModelConfig;
use sonic_schema::{Config, Datatype, is_readable_weight_file};
use sonic_text::quoted;

use self::compare::differences;
pub(crate) use self::complete::is_sparse;
pub(crate) use self::fit::Fit;
pub(crate) use self::locate::{NetworkFile, data_files, served};
use crate::console::shown;

/// What a network takes and gives, in its file's order.
pub(crate) struct Network {
    pub(crate) file: NetworkFile,
    /// Those that a caller must give.
    inputs: Vec<Port>,
    /// The inputs that have a value in the file, which a caller may replace.
    defaults: Vec<Port>,
    outputs: Vec<Port>,
    /// The files that hold its weights, from its own file's folder.
    pub(crate) weight_files: BTreeSet<PathBuf>,
}

/// An input or output of a network.
struct Port {
    name: String,
    /// Or else what it is instead, such as "a sequence".
    tensor: Result<TensorType, &'static str>,
}

struct TensorType {
    /// Or else ONNX's name for a type that Triton lacks.
    datatype: Result<Datatype, String>,
    /// With -1 for any size. `None` if not even the rank is declared.
    shape: Option<Vec<i64>>,
    /// The exporter's name for the first axis, such as `batch_size`, or an empty string.
    first_axis: String,
}

impl Network {
    /// The file's path, for a message.
    pub(crate) fn shown(&self) -> String {
        shown(&self.file.path)
    }

    /// Why the engine of the local fallback and of `sonic-server` cannot run it, if that is known.
    pub(crate) fn fallback_obstacle(&self) -> Option<String> {
        for port in self.inputs.iter().chain(&self.outputs) {
            let held = match port.tensor.as_ref().map(|tensor| &tensor.datatype) {
                Ok(Ok(Datatype::Bytes)) => "strings",
                Ok(Ok(Datatype::Fp64)) => "doubles",
                _ => continue,
            };
            return Some(format!("{} holds {held}", quoted(&port.name)));
        }
        let name = (self.weight_files.iter()).find(|name| !is_readable_weight_file(name))?;
        Some(format!(
            "it reads weights only from a `.data` or `.onnx_data` file beside it, unlike {}",
            shown(name)
        ))
    }
}

fn message_of(config: &Config) -> ModelConfig {
    ModelConfig::decode(&*config.to_wire()).expect("both follow the one schema")
}
