//! The mock's model, with Triton's rules for shared memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;

use bytes::Bytes;
use sonic_proto::Datatype;
use sonic_proto::inference::infer_parameter::ParameterChoice;
use sonic_proto::inference::model_infer_response::InferOutputTensor;
use sonic_proto::inference::{InferParameter, ModelInferRequest, ModelInferResponse};
use tonic::Status;

use super::MockState;

pub(super) fn echo(
    state: &MockState,
    request: &ModelInferRequest,
    zeros: bool,
) -> Result<ModelInferResponse, Status> {
    let mut raw = request.raw_input_contents.iter().cloned();
    let mut sent = BTreeMap::new();
    for input in &request.inputs {
        let data = match place(state, &input.parameters)? {
            None => raw
                .next()
                .ok_or_else(|| Status::invalid_argument("unable to find data"))?,
            Some(place) => read(place)?,
        };
        sent.insert(&input.name, (input, data));
    }

    let mut response = ModelInferResponse {
        model_name: request.model_name.clone(),
        model_version: request.model_version.clone(),
        ..ModelInferResponse::default()
    };
    for wanted in &request.outputs {
        let position = state
            .config
            .output
            .iter()
            .position(|output| output.name == wanted.name);
        let position = position.unwrap();
        let (input, mut data) = sent[&state.config.input[position].name].clone();
        let mut shape = input.shape.clone();
        if zeros {
            shape.splice(1.., state.config.output[position].dims.iter().copied());
            let size = Datatype::from_wire_name(&input.datatype)
                .and_then(Datatype::size)
                .unwrap();
            data = vec![0; size * usize::try_from(shape.iter().product::<i64>()).unwrap()].into();
        }
        if let Some((file, offset, capacity)) = place(state, &wanted.parameters)? {
            assert!(data.len() <= capacity);
            file.write_all_at(&data, offset)?;
            data = Bytes::new();
        }
        response.outputs.push(InferOutputTensor {
            name: wanted.name.clone(),
            datatype: input.datatype.clone(),
            shape,
            ..InferOutputTensor::default()
        });
        response.raw_output_contents.push(data);
    }
    Ok(response)
}

/// The request with the values of its inputs in shared memory added, as far as they can be read.
pub(super) fn with_shared_inputs(
    state: &MockState,
    request: &ModelInferRequest,
) -> ModelInferRequest {
    let shared = (request.inputs.iter())
        .filter_map(|input| read(place(state, &input.parameters).ok()??).ok());
    let mut whole = request.clone();
    whole.raw_input_contents.extend(shared);
    whole
}

fn read((file, offset, size): (&File, u64, usize)) -> std::io::Result<Bytes> {
    let mut data = vec![0; size];
    file.read_exact_at(&mut data, offset)?;
    Ok(data.into())
}

/// The region, offset and size of a tensor in shared memory.
fn place<'a>(
    state: &'a MockState,
    parameters: &BTreeMap<String, InferParameter>,
) -> Result<Option<(&'a File, u64, usize)>, Status> {
    let get = |key| {
        parameters
            .get(key)
            .and_then(|parameter| parameter.parameter_choice.as_ref())
    };
    let Some(ParameterChoice::StringParam(name)) = get("shared_memory_region") else {
        return Ok(None);
    };
    let number = |key| match get(key) {
        Some(ParameterChoice::Int64Param(number)) => usize::try_from(*number).unwrap(),
        None if key == "shared_memory_offset" => 0,
        other => panic!("{key} is {other:?}"),
    };
    let file = state.regions.get(name);
    let file = file.ok_or_else(|| {
        Status::not_found(format!("Unable to find shared memory region: '{name}'"))
    })?;
    Ok(Some((
        file,
        number("shared_memory_offset") as u64,
        number("shared_memory_byte_size"),
    )))
}
