//! Makes a config's tensors from metadata, which is all that some servers give.

use sonic_proto::inference::{
    ModelConfig, ModelInput, ModelMetadataResponse, ModelOutput, ModelTensorReshape,
};
use sonic_proto::{Datatype, datatype_number};
use sonic_schema::Side;
use sonic_text::printable;

/// Fills in the inputs and outputs. `config` has at most a name and a `max_batch_size`, as FaaST's.
/// It fails if the metadata lacks a side, or has a tensor that no config could declare.
pub(crate) fn complete(
    config: &mut ModelConfig,
    metadata: &ModelMetadataResponse,
) -> Result<(), String> {
    if metadata.inputs.is_empty() || metadata.outputs.is_empty() {
        return Err("neither its config nor its metadata lists inputs and outputs, so they must come from a config.pbtxt of your own".to_owned());
    }
    let inputs = metadata.inputs.iter().map(|input| (Side::Input, input));
    let outputs = metadata.outputs.iter().map(|output| (Side::Output, output));
    for (side, tensor) in inputs.chain(outputs) {
        let (name, datatype) = (printable(&tensor.name), &tensor.datatype);
        let datatype = Datatype::from_wire_name(datatype)
            .ok_or_else(|| format!("`{name}` has the unknown datatype {datatype:?}"))?;
        // A config leaves the batch dimension out of `dims`.
        let (([-1, dims @ ..], true) | (dims, false)) = (&*tensor.shape, config.max_batch_size > 0)
        else {
            return Err(format!(
                "it has a max_batch_size, but the shape {:?} of `{name}` does not begin with -1",
                tensor.shape
            ));
        };
        declare(config, side, &tensor.name, datatype, dims, None);
    }
    Ok(())
}

/// Adds a tensor to `config`.
pub(crate) fn declare(
    config: &mut ModelConfig,
    side: Side,
    name: &str,
    element: Datatype,
    dims: &[i64],
    reshape: Option<ModelTensorReshape>,
) {
    let (name, data_type, dims) = (name.to_owned(), datatype_number(element), dims.to_vec());
    match side {
        Side::Input => config.input.push(ModelInput {
            name,
            data_type,
            dims,
            reshape,
            ..ModelInput::default()
        }),
        Side::Output => config.output.push(ModelOutput {
            name,
            data_type,
            dims,
            reshape,
            ..ModelOutput::default()
        }),
    }
}
