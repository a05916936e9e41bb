//! The body of an inference request: JSON, with the tensors either behind it or in it.

use bytes::{Buf, Bytes};
use serde::Serialize;
use serde_json::{Map, Number, Value};
use sonic_proto::inference::infer_parameter::ParameterChoice;
use sonic_proto::inference::{InferParameter, ModelInferRequest};

use super::values::Values;
use crate::Compression;
use crate::buffer::BufferPool;
use crate::failure::{Failure, Fault, Reach};
use crate::transport::{Chunks, ChunksBuilder, Outgoing, Payload};

#[derive(Serialize)]
struct Request<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    id: &'a str,
    #[serde(skip_serializing_if = "Map::is_empty")]
    parameters: Map<String, Value>,
    inputs: Vec<Input<'a>>,
    outputs: Vec<Output<'a>>,
}

#[derive(Serialize)]
struct Input<'a> {
    name: &'a str,
    datatype: &'a str,
    shape: &'a [i64],
    #[serde(skip_serializing_if = "Map::is_empty")]
    parameters: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Values<'a>>,
}

#[derive(Serialize)]
struct Output<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Map::is_empty")]
    parameters: Map<String, Value>,
}

/// The JSON in front of binary tensors. Only a tensor in shared memory has parameters of its own.
pub(crate) fn binary_head(request: &impl Outgoing) -> Result<Vec<u8>, Failure> {
    let description = request.describe();
    let mut json = Request::of(&description)?;
    for (input, (_, size)) in json.inline_inputs().zip(request.inline()) {
        (input.parameters).insert("binary_data_size".to_owned(), size.into());
    }
    // Triton and KServe ignore `binary_data_output` once outputs are named.
    for output in (json.outputs.iter_mut()).filter(|own| own.parameters.is_empty()) {
        (output.parameters).insert("binary_data".to_owned(), true.into());
    }
    serde_json::to_vec(&json).map_err(inexpressible)
}

/// The tensors' bytes follow the `head` as they lie in their buffers.
pub(crate) fn encode_binary(
    head: &Bytes,
    request: &impl Outgoing,
    compression: Compression,
    scratch: &BufferPool,
) -> Payload {
    let mut body = ChunksBuilder::new(scratch.buffer());
    body.push(head);
    for (input, _) in request.inline() {
        request.pieces(input).for_each(|piece| body.push(&piece));
    }
    Payload {
        body: compressed(body.finish(), compression, scratch),
        json_length: Some(head.len()),
    }
}

/// Fails if a value would not arrive as it is, or if as text the values take over `max_bytes`.
pub(crate) fn encode_json(
    request: &impl Outgoing,
    max_bytes: usize,
    compression: Compression,
    scratch: &BufferPool,
) -> Result<Payload, Failure> {
    let description = request.describe();
    let mut json = Request::of(&description)?;
    for (input, (id, _)) in json.inline_inputs().zip(request.inline()) {
        input.data = Some(Values {
            input: input.name,
            datatype: input.datatype,
            pieces: request.pieces(id).collect(),
        });
    }
    let mut text = scratch.buffer();
    serde_json::to_writer(&mut text, &json).map_err(inexpressible)?;
    let body = Chunks::from(text.freeze());
    if body.remaining() > max_bytes {
        let size = body.remaining();
        let problem =
            format!("as JSON it has {size} bytes, but `max_request_bytes` is {max_bytes}");
        return Err(Failure::new(Fault::RequestTooLarge, problem).reached(Reach::Refused));
    }
    Ok(Payload {
        body: compressed(body, compression, scratch),
        json_length: None,
    })
}

impl<'a> Request<'a> {
    fn of(description: &'a ModelInferRequest) -> Result<Self, Failure> {
        let inputs = description.inputs.iter().map(|input| {
            Ok(Input {
                name: &input.name,
                datatype: &input.datatype,
                shape: &input.shape,
                parameters: parameters(&input.parameters)?,
                data: None,
            })
        });
        let outputs = description.outputs.iter().map(|output| {
            Ok(Output {
                name: &output.name,
                parameters: parameters(&output.parameters)?,
            })
        });
        Ok(Self {
            id: &description.id,
            parameters: parameters(&description.parameters)?,
            inputs: inputs.collect::<Result<_, Failure>>()?,
            outputs: outputs.collect::<Result<_, Failure>>()?,
        })
    }

    fn inline_inputs(&mut self) -> impl Iterator<Item = &mut Input<'a>> {
        (self.inputs.iter_mut()).filter(|input| input.parameters.is_empty())
    }
}

fn parameters<'a>(
    typed: impl IntoIterator<Item = (&'a String, &'a InferParameter)>,
) -> Result<Map<String, Value>, Failure> {
    let mut json = Map::new();
    for (name, parameter) in typed {
        let value = match parameter.parameter_choice.clone() {
            None => continue,
            Some(ParameterChoice::BoolParam(value)) => value.into(),
            Some(ParameterChoice::Int64Param(value)) => value.into(),
            Some(ParameterChoice::Uint64Param(value)) => value.into(),
            Some(ParameterChoice::StringParam(value)) => value.into(),
            Some(ParameterChoice::DoubleParam(value)) => Number::from_f64(value)
                .ok_or_else(|| inexpressible(format!("the parameter `{name}` is {value}")))?
                .into(),
        };
        json.insert(name.clone(), value);
    }
    Ok(json)
}

fn inexpressible(what: impl std::fmt::Display) -> Failure {
    let problem = format!("{what}, which JSON cannot carry; use the server's gRPC port");
    Failure::new(Fault::Inexpressible, problem).reached(Reach::Refused)
}

fn compressed(body: Chunks, compression: Compression, scratch: &BufferPool) -> Chunks {
    if compression == Compression::None {
        return body;
    }
    let mut smaller = scratch.buffer();
    compression.compress(body, &mut smaller);
    smaller.freeze().into()
}
