//! Says what to do about a version that has no ONNX file.

use sonic_proto::split_converter;
use sonic_repository::network::ONNX_FILE;
use sonic_schema::{Config, DeclaredTensor};
use sonic_text::shell_word;

/// What to say of a version that has no ONNX file: how to convert its TensorFlow model, if it has one.
pub(super) fn explain(config: &Config, version: i64) -> String {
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
