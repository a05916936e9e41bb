//! Checks an inference request. Clients match on Triton's codes and phrases, so ours are the same.

use std::collections::BTreeMap;

use bytemuck::{Pod, cast_slice};
use bytes::Bytes;
use sonic_client::convert::Losses;
use sonic_proto::Datatype;
use sonic_proto::inference::model_infer_request::{InferInputTensor, InferRequestedOutputTensor};
use sonic_proto::inference::{InferParameter, InferTensorContents, ModelInferRequest};
use tonic::Status;

use crate::array::{join_strings, split_strings};
use crate::engine::Contents;
use crate::model::Version;
use crate::tensor::Tensor;

/// A request that fits its model. Tensors are positions in the [`Version`].
pub(crate) struct Checked {
    pub id: String,
    /// The number of entries, which is 1 if the model does not batch.
    pub batch: usize,
    pub inputs: Vec<Contents>,
    pub outputs: Vec<usize>,
}

pub(crate) fn check(version: &Version, request: ModelInferRequest) -> Result<Checked, Status> {
    let model = &version.config.name;
    let positions = input_positions(version, &request.inputs).map_err(Status::invalid_argument)?;
    let batch = batch_size(version, &request.inputs).map_err(Status::invalid_argument)?;

    let is_raw = !request.raw_input_contents.is_empty();
    let mut raw = request.raw_input_contents.into_iter();
    let mut inputs = Vec::new();
    for (sent, position) in request.inputs.iter().zip(positions) {
        refuse_extensions(&sent.name, &sent.parameters)?;
        let tensor = &version.tensors.inputs[position];
        let (shape, data) = check_input(model, tensor, sent, is_raw, raw.next())
            .map_err(Status::invalid_argument)?;
        (version.max_length.check(model, tensor, &sent.shape))
            .map_err(Status::resource_exhausted)?;
        inputs.push(Contents {
            position,
            shape,
            data,
            losses: Losses::default(),
        });
    }
    Ok(Checked {
        id: request.id,
        batch,
        inputs,
        outputs: output_positions(version, &request.outputs)?,
    })
}

fn input_positions(version: &Version, sent: &[InferInputTensor]) -> Result<Vec<usize>, String> {
    let (model, inputs) = (&version.config.name, &version.tensors.inputs);
    let mut positions = Vec::new();
    for InferInputTensor { name, .. } in sent {
        let position = inputs.iter().position(|input| input.answers_to(name));
        let unexpected = || format!("unexpected inference input '{name}' for model '{model}'");
        let position = position.ok_or_else(unexpected)?;
        if positions.contains(&position) {
            return Err(format!("input '{name}' already exists in request"));
        }
        positions.push(position);
    }
    let missing: Vec<_> = (inputs.iter().enumerate())
        .filter(|(position, input)| !input.optional && !positions.contains(position))
        .map(|(_, input)| format!("'{}'", input.name))
        .collect();
    if missing.is_empty() {
        return Ok(positions);
    }
    let missing = missing.join(",");
    Err(format!(
        "missing required input(s) [{missing}] for model '{model}'"
    ))
}

fn batch_size(version: &Version, sent: &[InferInputTensor]) -> Result<usize, String> {
    let (model, most) = (&version.config.name, version.config.max_batch_size);
    if !version.is_batching() {
        return Ok(1);
    }
    let mut batch = None;
    for InferInputTensor { name, shape, .. } in sent {
        let Some(&size) = shape.first() else {
            return Err(format!(
                "input '{name}' has no shape but model requires batch dimension for '{model}'"
            ));
        };
        if *batch.get_or_insert(size) != size {
            return Err(format!(
                "input '{name}' batch size does not match other inputs for '{model}'"
            ));
        }
    }
    let batch = batch.unwrap_or(1);
    let bound = match usize::try_from(batch) {
        _ if batch > i64::from(most) => format!("<= {most}"),
        Ok(batch @ 1..) => return Ok(batch),
        _ => ">= 1".to_owned(),
    };
    Err(format!(
        "inference request batch-size must be {bound} for '{model}'"
    ))
}

fn check_input(
    model: &str,
    tensor: &Tensor,
    sent: &InferInputTensor,
    is_raw: bool,
    raw: Option<Bytes>,
) -> Result<(Vec<usize>, Bytes), String> {
    let (name, expected) = (&sent.name, tensor.datatype);
    if sent.datatype != expected.wire_name() {
        return Err(format!(
            "inference input '{name}' data-type is '{}', but model '{model}' expects '{expected}'",
            sent.datatype
        ));
    }
    let sizes: Option<Vec<_>> = sent.shape.iter().map(|&dim| dim.try_into().ok()).collect();
    let Some(shape) = sizes.and_then(|sizes| tensor.inner_shape(&sizes)) else {
        return Err(format!(
            "unexpected shape for input '{name}' for model '{model}'. Expected {}, got {}",
            bracketed(&tensor.shape),
            bracketed(&sent.shape)
        ));
    };

    let data = match (&sent.contents, raw) {
        (Some(contents), _) if !is_raw => typed_to_raw(expected, contents).ok_or_else(|| {
            format!("the contents of input '{name}' cannot be read as {expected}")
        })?,
        (Some(contents), _) if *contents != InferTensorContents::default() => {
            return Err(format!(
                "contents field must not be specified when using raw_input_contents for '{name}' for model '{model}'"
            ));
        }
        (_, Some(raw)) => raw,
        (_, None) => {
            return Err(format!(
                "unable to find data for input tensor '{name}' for model '{model}' in request"
            ));
        }
    };
    let count = shape.iter().copied().fold(1, usize::saturating_mul);
    let Some(element) = expected.size() else {
        return match split_strings(&data) {
            Some(strings) if strings.len() == count => Ok((shape, data)),
            _ => Err(format!(
                "expected {count} string elements for inference input '{name}' for model '{model}'"
            )),
        };
    };
    let size = count.saturating_mul(element);
    if data.len() != size {
        return Err(format!(
            "input byte size mismatch for input '{name}' for model '{model}'. Expected {size}, got {}",
            data.len()
        ));
    }
    Ok((shape, data))
}

fn typed_to_raw(datatype: Datatype, contents: &InferTensorContents) -> Option<Bytes> {
    fn raw<Narrow: Pod + TryFrom<Wide>, Wide: Copy>(values: &[Wide]) -> Option<Bytes> {
        let narrow = values.iter().map(|&value| value.try_into().ok());
        let narrow: Vec<Narrow> = narrow.collect::<Option<_>>()?;
        Some(Bytes::copy_from_slice(cast_slice(&narrow)))
    }
    match datatype {
        Datatype::Bool => raw::<u8, _>(&contents.bool_contents),
        Datatype::Int8 => raw::<i8, _>(&contents.int_contents),
        Datatype::Int16 => raw::<i16, _>(&contents.int_contents),
        Datatype::Int32 => raw::<i32, _>(&contents.int_contents),
        Datatype::Int64 => raw::<i64, _>(&contents.int64_contents),
        Datatype::Uint8 => raw::<u8, _>(&contents.uint_contents),
        Datatype::Uint16 => raw::<u16, _>(&contents.uint_contents),
        Datatype::Uint32 => raw::<u32, _>(&contents.uint_contents),
        Datatype::Uint64 => raw::<u64, _>(&contents.uint64_contents),
        Datatype::Fp32 => raw::<f32, _>(&contents.fp32_contents),
        Datatype::Fp64 => raw::<f64, _>(&contents.fp64_contents),
        Datatype::Bytes => join_strings(&contents.bytes_contents),
        _ => None,
    }
}

/// The outputs asked for, each once and in the config's order. Asking for none means all.
fn output_positions(
    version: &Version,
    asked: &[InferRequestedOutputTensor],
) -> Result<Vec<usize>, Status> {
    let (model, outputs) = (&version.config.name, &version.tensors.outputs);
    for InferRequestedOutputTensor { name, parameters } in asked {
        refuse_extensions(name, parameters)?;
        if !outputs.iter().any(|output| output.answers_to(name)) {
            let message = format!("unexpected inference output '{name}' for model '{model}'");
            return Err(Status::invalid_argument(message));
        }
    }
    let is_asked = |output: &Tensor| asked.iter().any(|asked| output.answers_to(&asked.name));
    let positions = (0..outputs.len()).filter(|&own| asked.is_empty() || is_asked(&outputs[own]));
    Ok(positions.collect())
}

/// Ignoring one of these parameters would answer another question than the client asked.
fn refuse_extensions(
    tensor: &str,
    parameters: &BTreeMap<String, InferParameter>,
) -> Result<(), Status> {
    let mut extensions = ["shared_memory_region", "classification"].into_iter();
    match extensions.find(|key| parameters.contains_key(*key)) {
        None => Ok(()),
        Some(key) => Err(Status::unimplemented(format!(
            "tensor '{tensor}' has the parameter '{key}', which sonic-server does not support"
        ))),
    }
}

fn bracketed(shape: &[i64]) -> String {
    format!("{shape:?}").replace(' ', "")
}
