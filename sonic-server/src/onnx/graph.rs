//! An ONNX file, loaded into the inference engine.

use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::{Arc, OnceLock};

use rten::{DataType, ModelOptions, NodeId, RunOptions, ThreadPool, Value, ValueOrView, ValueType};
use rten_onnx::onnx::ModelProto;
use sonic_proto::{STAND_IN_PARAMETER, split_converter};
use sonic_repository::network::{ONNX_FILE, local_file};
use sonic_schema::{Config, DeclaredTensor, is_onnx_file};
use sonic_text::shell_word;

use super::exact;
use super::weights::Weights;
use crate::error::Error;

/// A network as rten holds it.
pub(super) struct Graph {
    pub path: PathBuf,
    pub model: rten::Model,
}

impl Graph {
    /// Loads a version's ONNX file, whatever platform the config names.
    pub(super) fn load(config: &Config, version: i64) -> Result<Self, Error> {
        let path = local_file(config, version);
        if !path.exists() {
            let reason = match tf2onnx_command(config, version) {
                Some(command) => format!(
                    "this file is missing. Make it from the TensorFlow graph beside it with\n\n    {command}\n"
                ),
                None => "this file is missing, and only ONNX networks can run here".to_owned(),
            };
            return Err(Error::at(&path, reason));
        }
        let model = load_exactly(&path).map_err(|reason| Error::at(&path, reason))?;
        Ok(Self { path, model })
    }

    pub(super) fn is_stand_in(&self) -> bool {
        self.model.metadata().get(STAND_IN_PARAMETER) == Some("true")
    }

    pub(super) fn name(&self, node: NodeId) -> &str {
        let info = self.model.node_info(node);
        info.and_then(|info| info.name()).unwrap_or_default()
    }

    pub(super) fn is_scalar(&self, node: NodeId) -> bool {
        let shape = self.model.node_info(node).and_then(|info| info.shape());
        shape.is_some_and(|shape| shape.is_empty())
    }

    /// The type in which the engine holds a tensor's elements, if the file says.
    pub(super) fn element_type(&self, node: NodeId) -> Option<DataType> {
        match self.model.node_info(node)?.dtype()? {
            ValueType::Tensor(element) => Some(element),
            _ => None,
        }
    }

    pub(super) fn run(
        &self,
        inputs: Vec<(NodeId, ValueOrView<'_>)>,
        outputs: &[NodeId],
        pool: Arc<ThreadPool>,
    ) -> Result<Vec<Value>, String> {
        let options = RunOptions::default().with_thread_pool(Some(pool));
        let values = self.model.run(inputs, outputs, Some(options));
        values.map_err(|error| match exact::explain_failure(&error) {
            Some(finding) => format!("{}: {finding}", self.path.display()),
            None => format!("{}: {error}", self.path.display()),
        })
    }
}

/// Loads a network so that it computes what its file says, or fails.
fn load_exactly(path: &Path) -> Result<rten::Model, String> {
    let cannot_load = |error: &dyn fmt::Display| format!("rten cannot load it: {error}");
    let file = File::open(path).map_err(|error| cannot_load(&error))?;
    let mut network = ModelProto::parse_file(file).map_err(|error| cannot_load(&error))?;
    // An empty file is a valid message, as after a download that failed.
    let graph = (network.graph.as_mut()).filter(|graph| !graph.output.is_empty());
    let graph = graph.ok_or("this file holds no network")?;

    let (mut weights, mut options) = (Weights::beside(path), engine_options());
    // rten tells the format of a file by its name.
    let loaded = if exact::enforce(graph, &mut weights)? || !is_onnx_file(path) {
        let changed = network.write_buf().map_err(|error| cannot_load(&error))?;
        drop(network);
        weights.read_into(&mut options)?;
        options.load(changed)
    } else {
        drop(network);
        options.load_file(path)
    };
    loaded.map_err(|error| cannot_load(&error))
}

/// rten optimises a network on a global pool of threads, which the child of a fork does not have.
fn engine_options() -> ModelOptions {
    static HAS_POOL: OnceLock<u32> = OnceLock::new();
    let mut options = ModelOptions::with_all_ops();
    options.enable_optimization(*HAS_POOL.get_or_init(process::id) == process::id());
    options
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Graph").field(&self.path).finish()
    }
}

/// The shell command that converts a version's TensorFlow model, if it has one.
fn tf2onnx_command(config: &Config, version: i64) -> Option<String> {
    let folder = config.folder().join(version.to_string());
    let path = |file: &str| shell_word(&folder.join(file).display().to_string());
    let graph = match config.default_model_filename() {
        named if folder.join(named).is_file() && config.platform() == "tensorflow_graphdef" => {
            named
        }
        _ => "model.graphdef",
    };
    let source = if folder.join(graph).exists() {
        let inputs = tensor_flags("inputs", &config.inputs());
        let outputs = tensor_flags("outputs", &config.outputs());
        format!("--graphdef {} {inputs} {outputs}", path(graph))
    } else if folder.join("model.savedmodel").exists() {
        format!("--saved-model {}", path("model.savedmodel"))
    } else {
        return None;
    };
    let output = path(ONNX_FILE);
    Some(format!(
        "python -m tf2onnx.convert --opset 15 {source} --output {output}"
    ))
}

/// TensorFlow names a tensor by its operation and the index of the output, which a config may omit.
fn tensor_flags(side: &str, tensors: &[DeclaredTensor<'_>]) -> String {
    let names = tensors.iter().map(|tensor| split_converter(tensor.name).0);
    let index = |name: &str| if name.contains(':') { "" } else { ":0" };
    let indexed = names.clone().map(|name| format!("{name}{}", index(name)));
    let indexed = shell_word(&indexed.collect::<Vec<_>>().join(","));
    let names = shell_word(&names.collect::<Vec<_>>().join(","));
    format!("--{side} {indexed} --rename-{side} {names}")
}
