//! Outputs whose values come in typed `contents`, as the protocol allows in place of raw bytes.

use std::mem::take;

use bytes::Bytes;
use prost::Message;
use sonic_proto::Datatype;
use sonic_proto::inference::{InferTensorContents, ModelInferResponse};

use crate::failure::Failure;

/// Moves each output's typed values to its place among the raw contents.
pub(super) fn make_raw(response: &mut ModelInferResponse) -> Result<(), Failure> {
    if response.outputs.iter().all(|own| own.contents.is_none()) {
        return Ok(());
    }
    // KServe has raw entries only for the outputs that are not typed, and MLServer for all.
    let is_one_for_each = response.raw_output_contents.len() == response.outputs.len();
    let mut raw = take(&mut response.raw_output_contents).into_iter();
    for output in &mut response.outputs {
        let typed = output.contents.take();
        let own = (is_one_for_each || typed.is_none()).then(|| raw.next());
        let own = own.flatten().unwrap_or_default();
        let bytes = match typed.filter(|typed| own.is_empty() && typed.encoded_len() > 0) {
            None => own,
            Some(typed) => raw_bytes(&typed, &output.datatype).ok_or_else(|| {
                let problem = format!("has values that are not {:?}", output.datatype);
                Failure::bad_output(&output.name, &problem)
            })?,
        };
        response.raw_output_contents.push(bytes);
    }
    Ok(())
}

/// Gives `None` unless there are values of that `datatype`, and all are in its range.
fn raw_bytes(typed: &InferTensorContents, datatype: &str) -> Option<Bytes> {
    let bytes = match Datatype::from_wire_name(datatype)? {
        Datatype::Bool => narrowed::<_, u8>(&typed.bool_contents)?,
        Datatype::Uint8 => narrowed::<_, u8>(&typed.uint_contents)?,
        Datatype::Uint16 => narrowed::<_, u16>(&typed.uint_contents)?,
        Datatype::Uint32 => bytemuck::cast_slice(&typed.uint_contents).to_vec(),
        Datatype::Uint64 => bytemuck::cast_slice(&typed.uint64_contents).to_vec(),
        Datatype::Int8 => narrowed::<_, i8>(&typed.int_contents)?,
        Datatype::Int16 => narrowed::<_, i16>(&typed.int_contents)?,
        Datatype::Int32 => bytemuck::cast_slice(&typed.int_contents).to_vec(),
        Datatype::Int64 => bytemuck::cast_slice(&typed.int64_contents).to_vec(),
        Datatype::Fp32 => bytemuck::cast_slice(&typed.fp32_contents).to_vec(),
        Datatype::Fp64 => bytemuck::cast_slice(&typed.fp64_contents).to_vec(),
        Datatype::Bytes => {
            let mut bytes = Vec::new();
            for string in &typed.bytes_contents {
                bytes.extend(u32::try_from(string.len()).ok()?.to_le_bytes());
                bytes.extend_from_slice(string);
            }
            bytes
        }
        // The protocol has no field for floats of 16 bits.
        _ => return None,
    };
    (!bytes.is_empty()).then(|| bytes.into())
}

fn narrowed<Wide: Copy, Narrow: TryFrom<Wide> + bytemuck::Pod>(values: &[Wide]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(values.len() * size_of::<Narrow>());
    for &value in values {
        bytes.extend_from_slice(bytemuck::bytes_of(&Narrow::try_from(value).ok()?));
    }
    Some(bytes)
}
