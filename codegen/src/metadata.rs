//! Makes a config's tensors from metadata, which is all that some servers give. A network's inputs
//! and outputs take the same way.

use sonic_proto::inference::model_metadata_response::TensorMetadata;
use sonic_proto::inference::{ModelConfig, ModelInput, ModelMetadataResponse, ModelOutput};
use sonic_proto::{Datatype, datatype_number};

use crate::console::printable;

/// Fills in the inputs and outputs. `config` has at most a name and a `max_batch_size`, as FaaST's.
pub(crate) fn complete(
    config: &mut ModelConfig,
    metadata: &ModelMetadataResponse,
) -> Result<(), String> {
    if metadata.inputs.is_empty() || metadata.outputs.is_empty() {
        return Err("neither its config nor its metadata lists inputs and outputs".to_owned());
    }
    let batches = config.max_batch_size > 0;
    config.input = inputs(&metadata.inputs, batches)?;
    config.output = outputs(&metadata.outputs, batches)?;
    Ok(())
}

pub(crate) fn inputs(tensors: &[TensorMetadata], batches: bool) -> Result<Vec<ModelInput>, String> {
    let input = |tensor: &TensorMetadata| {
        let (data_type, dims) = type_and_dims(tensor, batches)?;
        Ok(ModelInput {
            name: tensor.name.clone(),
            data_type,
            dims,
            ..ModelInput::default()
        })
    };
    tensors.iter().map(input).collect()
}

pub(crate) fn outputs(
    tensors: &[TensorMetadata],
    batches: bool,
) -> Result<Vec<ModelOutput>, String> {
    let output = |tensor: &TensorMetadata| {
        let (data_type, dims) = type_and_dims(tensor, batches)?;
        Ok(ModelOutput {
            name: tensor.name.clone(),
            data_type,
            dims,
            ..ModelOutput::default()
        })
    };
    tensors.iter().map(output).collect()
}

/// A config leaves the batch dimension out of `dims`.
fn type_and_dims(tensor: &TensorMetadata, batches: bool) -> Result<(i32, Vec<i64>), String> {
    let name = printable(&tensor.name);
    let Some(number) = Datatype::from_wire_name(&tensor.datatype).map(datatype_number) else {
        return Err(format!(
            "`{name}` has the unknown datatype {:?}",
            tensor.datatype
        ));
    };
    match (&*tensor.shape, batches) {
        ([-1, dims @ ..], true) | (dims, false) => Ok((number, dims.to_vec())),
        (shape, true) => Err(format!(
            "it has a max_batch_size, but the shape {shape:?} of `{name}` does not begin with -1"
        )),
    }
}
