//! Loads an ONNX file into the inference engine.

use std::fs::File;
use std::path::Path;
use std::sync::OnceLock;
use std::{fmt, process};

use rten::ModelOptions;
use rten_onnx::onnx::ModelProto;
use sonic_proto::split_converter;
use sonic_repository::network::ONNX_FILE;
use sonic_schema::{Config, DeclaredTensor, is_onnx_file};
use sonic_text::shell_word;

use super::exact;
use super::weights::Weights;

/// Loads a network so that it computes what its file says, or fails.
pub(super) fn load_exactly(path: &Path) -> Result<rten::Model, String> {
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

/// What to say of a version that has no ONNX file: how to convert its TensorFlow model, if it has one.
pub(super) fn explain_absence(config: &Config, version: i64) -> String {
    let folder = config.folder().join(version.to_string());
    let path = |file: &str| shell_word(&folder.join(file).display().to_string());
    let named = config.default_model_filename();
    let is_named = folder.join(named).is_file() && config.platform() == "tensorflow_graphdef";
    let graph = if is_named { named } else { "model.graphdef" };
    let source = if folder.join(graph).exists() {
        let inputs = tensor_flags("inputs", &config.inputs());
        let outputs = tensor_flags("outputs", &config.outputs());
        format!("--graphdef {} {inputs} {outputs}", path(graph))
    } else if folder.join("model.savedmodel").exists() {
        format!("--saved-model {}", path("model.savedmodel"))
    } else {
        return "this file is missing, and only ONNX networks can run here".to_owned();
    };
    let output = path(ONNX_FILE);
    let command = format!("python -m tf2onnx.convert --opset 15 {source} --output {output}");
    format!(
        "this file is missing. Make it from the TensorFlow graph beside it with\n\n    {command}\n"
    )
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
