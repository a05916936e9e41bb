//! An ONNX file, loaded into the inference engine.

use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::{Arc, OnceLock};

use rten::{DataType, ModelOptions, NodeId, RunOptions, ThreadPool, Value, ValueType};
use rten_onnx::onnx::ModelProto;
use sonic_proto::inference::ModelConfig;
use sonic_proto::{STAND_IN_PARAMETER, split_converter};
use sonic_schema::is_onnx_file;
use sonic_text::shell_word;

use super::exact;
use super::weights::Weights;
use crate::Error;

const ONNX_FILE: &str = "model.onnx";

pub(crate) struct Network {
    pub path: PathBuf,
    engine: rten::Model,
}

impl Network {
    /// Loads the ONNX file in a version's folder, whatever platform the config names.
    pub(crate) fn load(folder: &Path, config: &ModelConfig) -> Result<Self, Error> {
        let named = Path::new(&config.default_model_filename);
        let is_for_onnx = config.platform == "onnxruntime_onnx" || config.backend == "onnxruntime";
        let mut path = if is_onnx_file(named) || (is_for_onnx && named != "") {
            folder.join(named)
        } else {
            folder.join(ONNX_FILE)
        };
        // Triton's layout for a network of several files.
        if path.is_dir() {
            path.push(ONNX_FILE);
        }
        if !path.exists() {
            let reason = match tf2onnx_command(folder, config) {
                Some(command) => format!(
                    "this file is missing. Make it from the TensorFlow graph beside it with\n\n    {command}\n"
                ),
                None => "this file is missing, and only ONNX networks can run here".to_owned(),
            };
            return Err(Error::at(&path, reason));
        }
        let engine = load_exactly(&path).map_err(|reason| Error::at(&path, reason))?;
        Ok(Self { path, engine })
    }

    pub(crate) fn is_stand_in(&self) -> bool {
        self.engine.metadata().get(STAND_IN_PARAMETER) == Some("true")
    }

    pub(crate) fn inputs(&self) -> &[NodeId] {
        self.engine.input_ids()
    }

    pub(crate) fn outputs(&self) -> &[NodeId] {
        self.engine.output_ids()
    }

    pub(crate) fn name(&self, node: NodeId) -> &str {
        let info = self.engine.node_info(node);
        info.and_then(|info| info.name()).unwrap_or_default()
    }

    pub(crate) fn is_scalar(&self, node: NodeId) -> bool {
        let shape = self.engine.node_info(node).and_then(|info| info.shape());
        shape.is_some_and(|shape| shape.is_empty())
    }

    /// The type in which the engine holds a tensor's elements, if the file says.
    pub(crate) fn element_type(&self, node: NodeId) -> Option<DataType> {
        match self.engine.node_info(node)?.dtype()? {
            ValueType::Tensor(element) => Some(element),
            _ => None,
        }
    }

    pub(crate) fn run(
        &self,
        inputs: Vec<(NodeId, Value)>,
        outputs: &[NodeId],
        pool: Arc<ThreadPool>,
    ) -> Result<Vec<Value>, String> {
        let inputs = inputs.into_iter().map(|(node, value)| (node, value.into()));
        let options = RunOptions::default().with_thread_pool(Some(pool));
        let values = self.engine.run(inputs.collect(), outputs, Some(options));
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

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Network").field(&self.path).finish()
    }
}

/// The shell command that converts the TensorFlow model in `folder`, if there is one.
fn tf2onnx_command(folder: &Path, config: &ModelConfig) -> Option<String> {
    let path = |file: &str| folder.join(file).display().to_string();
    let graph = match config.default_model_filename.as_str() {
        named if folder.join(named).is_file() && config.platform == "tensorflow_graphdef" => named,
        _ => "model.graphdef",
    };
    let mut flags = Vec::new();
    if folder.join(graph).exists() {
        let inputs: Vec<_> = config
            .input
            .iter()
            .map(|t| split_converter(&t.name).0)
            .collect();
        let outputs: Vec<_> = config
            .output
            .iter()
            .map(|t| split_converter(&t.name).0)
            .collect();
        flags.extend([
            ("--graphdef", path(graph)),
            ("--inputs", graph_tensors(&inputs)),
            ("--rename-inputs", inputs.join(",")),
            ("--outputs", graph_tensors(&outputs)),
            ("--rename-outputs", outputs.join(",")),
        ]);
    } else if folder.join("model.savedmodel").exists() {
        flags.push(("--saved-model", path("model.savedmodel")));
    } else {
        return None;
    }
    flags.push(("--output", path(ONNX_FILE)));

    let mut words = vec!["python -m tf2onnx.convert --opset 15".to_owned()];
    words.extend(
        flags
            .iter()
            .map(|(flag, value)| format!("{flag} {}", shell_word(value))),
    );
    Some(words.join(" "))
}

/// TensorFlow names a tensor by its operation and the index of the output.
fn graph_tensors(names: &[&str]) -> String {
    let indexed = names.iter().map(|name| {
        let index = if name.contains(':') { "" } else { ":0" };
        format!("{name}{index}")
    });
    indexed.collect::<Vec<_>>().join(",")
}
