//! The body of an inference reply, in which each output is either in the JSON or behind it.

use std::iter::once;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use sonic_proto::inference::ModelInferResponse;
use sonic_proto::inference::model_infer_response::InferOutputTensor;

use super::values::{NOT_FINITE, raw_bytes};
use crate::failure::Failure;
use crate::transport::Answer;

#[derive(Deserialize)]
struct Response<'a> {
    model_name: Option<String>,
    model_version: Option<String>,
    #[serde(borrow)]
    outputs: Vec<Output<'a>>,
}

#[derive(Deserialize)]
struct Output<'a> {
    name: String,
    datatype: String,
    shape: Vec<i64>,
    parameters: Option<Parameters>,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Parameters {
    binary_data_size: Option<usize>,
}

/// Only the outputs that `is_wanted` are kept, since a model may answer with more than was asked.
pub(crate) fn decode(
    answer: &Answer,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<ModelInferResponse, Failure> {
    let mut binary = answer.message.clone();
    let json = split_off(
        &mut binary,
        answer.json_length.unwrap_or(answer.message.len()),
    )?;
    let quoted;
    let parsed: Response = if let Ok(parsed) = serde_json::from_slice(&json) {
        parsed
    } else {
        quoted = with_words_quoted(&json);
        serde_json::from_slice(&quoted).map_err(Failure::malformed)?
    };
    let mut response = ModelInferResponse {
        model_name: parsed.model_name.unwrap_or_default(),
        model_version: parsed.model_version.unwrap_or_default(),
        ..ModelInferResponse::default()
    };
    for output in parsed.outputs {
        let size = output.parameters.and_then(|own| own.binary_data_size);
        let behind = split_off(&mut binary, size.unwrap_or(0))?;
        if !is_wanted(&output.name) {
            continue;
        }
        response.raw_output_contents.push(match output.data {
            Some(data) if behind.is_empty() => {
                raw_bytes(&output.name, &output.datatype, &output.shape, data)?
            }
            _ => behind,
        });
        response.outputs.push(InferOutputTensor {
            name: output.name,
            datatype: output.datatype,
            shape: output.shape,
            ..InferOutputTensor::default()
        });
    }
    match binary.len() {
        0 => Ok(response),
        left => Err(Failure::malformed(format!(
            "{left} bytes follow its last output"
        ))),
    }
}

fn split_off(bytes: &mut Bytes, count: usize) -> Result<Bytes, Failure> {
    if count > bytes.len() {
        return Err(Failure::bad_reply("the reply is cut short"));
    }
    Ok(bytes.split_to(count))
}

/// Triton and Python write `NaN` and the infinities as bare words, which JSON does not allow.
fn with_words_quoted(mut rest: &[u8]) -> Vec<u8> {
    let (mut quoted, mut in_string) = (Vec::with_capacity(rest.len()), false);
    while let [first, ..] = rest {
        let word = (NOT_FINITE.iter()).find(|word| !in_string && rest.starts_with(word.as_bytes()));
        let taken;
        if let Some(word) = word {
            (taken, rest) = rest.split_at(word.len());
            quoted.extend(once(&b'"').chain(taken).chain(once(&b'"')));
        } else {
            in_string ^= *first == b'"';
            (taken, rest) = rest.split_at(rest.len().min(if *first == b'\\' { 2 } else { 1 }));
            quoted.extend(taken);
        }
    }
    quoted
}
