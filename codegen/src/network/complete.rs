//! Completes a config from its network, as the backend's `AutoCompleteConfig` does.

use prost::Message;
use sonic_proto::inference::model_config::SchedulingChoice;
use sonic_proto::inference::model_metadata_response::TensorMetadata;
use sonic_proto::inference::{ModelConfig, ModelDynamicBatching, ModelTensorReshape};
use sonic_schema::{Config, Diagnostic, Side};
use sonic_text::quoted;

use super::batching::{Batching, batching};
use super::locate::PLATFORM;
use super::{Network, Port, message_of};
use crate::error::{Error, Result};
use crate::metadata;

/// Whether the backend would complete it. A side with any tensor at all is left as it is.
pub(crate) fn is_sparse(config: &Config) -> bool {
    let (inputs, outputs) = missing_sides(&message_of(config));
    inputs || outputs
}

fn missing_sides(config: &ModelConfig) -> (bool, bool) {
    (
        config.input.is_empty() && config.batch_input.is_empty(),
        config.output.is_empty(),
    )
}

/// The whole config, and what was decided about the batch axis.
/// `max_batch_size` is the flag's, which overrides the config's.
pub(crate) fn complete(
    config: &Config,
    network: &Network,
    max_batch_size: Option<i32>,
) -> Result<(Config, Batching)> {
    let written = message_of(config);
    let (lacks_inputs, lacks_outputs) = missing_sides(&written);
    let describe = |side, ports: &[Port], is_missing: bool| -> Result<Vec<_>, Diagnostic> {
        let wanted = ports.iter().filter(|_| is_missing);
        wanted.map(|port| described(network, side, port)).collect()
    };
    let inputs = describe(Side::Input, &network.inputs, lacks_inputs)?;
    let outputs = describe(Side::Output, &network.outputs, lacks_outputs)?;
    if lacks_inputs && inputs.is_empty() {
        return Err(Error::new(format!("{} takes no input", network.shown())));
    }

    let asked = max_batch_size.or((written.max_batch_size != 0).then_some(written.max_batch_size));
    let decision = batching(network, asked)?;
    let size = decision.max_batch_size;
    let mut added = ModelConfig {
        input: metadata::inputs(&inputs, size > 0).map_err(Error::new)?,
        output: metadata::outputs(&outputs, size > 0).map_err(Error::new)?,
        ..ModelConfig::default()
    };
    let inputs = added
        .input
        .iter_mut()
        .map(|t| (&mut t.dims, &mut t.reshape));
    let outputs = added
        .output
        .iter_mut()
        .map(|t| (&mut t.dims, &mut t.reshape));
    // `dims` cannot be empty, so one number travels as a list of one. With no batch axis the
    // backend sees to that by itself, and Triton refuses the `reshape`.
    for (dims, reshape) in inputs.chain(outputs).filter(|(dims, _)| dims.is_empty()) {
        dims.push(1);
        *reshape = (size > 0).then(ModelTensorReshape::default);
    }
    if written.name.is_empty() {
        config.name().clone_into(&mut added.name);
    }
    if written.platform.is_empty() && written.backend.is_empty() {
        PLATFORM.clone_into(&mut added.platform);
    }
    if size > 1 && written.scheduling_choice.is_none() {
        let batching = ModelDynamicBatching::default();
        added.scheduling_choice = Some(SchedulingChoice::DynamicBatching(batching));
    }
    Ok((config.completed(size, &added.encode_to_vec())?, decision))
}

/// A port as a server's metadata would list it.
fn described(network: &Network, side: Side, port: &Port) -> Result<TensorMetadata, Diagnostic> {
    let error = |what: &str| {
        let (name, file) = (quoted(&port.name), network.shown());
        Diagnostic::error(format!("{side} {name} of {file} {what}"))
    };
    let tensor = (port.tensor.as_ref()).map_err(|what| not_a_tensor(network, side, port, what))?;
    let datatype = tensor.datatype.as_ref().map_err(|name| {
        error(&format!("is {name}, a datatype that Triton lacks"))
            .help("export the network with a `Cast` to or from another type")
    })?;
    let Some(shape) = &tensor.shape else {
        return Err(error("has no declared shape, not even a rank").help(match side {
            Side::Input => "export the network with shapes; an axis of any size takes a name",
            Side::Output => {
                "`onnx.shape_inference.infer_shapes_path` can add it; or list the outputs in a config.pbtxt"
            }
        }));
    };
    if shape.contains(&0) {
        return Err(error(&format!(
            "has the shape {shape:?}, and Triton allows no size of 0"
        ))
        .help("if 0 stands for any size, export the network with a name for that axis"));
    }
    Ok(TensorMetadata {
        name: port.name.clone(),
        datatype: datatype.wire_name().to_owned(),
        shape: shape.clone(),
    })
}

pub(super) fn not_a_tensor(network: &Network, side: Side, port: &Port, what: &str) -> Diagnostic {
    let (name, file) = (quoted(&port.name), network.shown());
    let message = format!("{side} {name} of {file} is {what}, but Triton serves only tensors");
    Diagnostic::error(message).help(
        "export the network with tensors in its place; for a classifier, skl2onnx has the option `zipmap=False`",
    )
}
