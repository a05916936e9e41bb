//! Moves tensors between their wire form and ONNX Runtime's values.

use std::borrow::Cow;
use std::fmt::Debug;

use bytemuck::{NoUninit, Pod, cast_slice};
use bytes::Bytes;
use half::{bf16, f16};
use ort::session::SessionInputValue;
use ort::value::{
    DynValue, PrimitiveTensorElementType as Element, Tensor, TensorElementType, TensorRef,
    ValueType,
};
use ort::{Error, Result};
use sonic_proto::Datatype;

use crate::array::{Array, elements, join_strings, split_strings};

/// Numbers are read where they lie, if they are aligned there.
pub(super) fn to_value(array: &Array) -> Result<SessionInputValue<'_>> {
    fn numbers<T: Element + Pod + Debug>(array: &Array) -> Result<SessionInputValue<'_>> {
        let shape = &array.shape[..];
        Ok(match elements::<T>(&array.data) {
            Cow::Borrowed(own) => TensorRef::from_array_view((shape, own))?.into(),
            Cow::Owned(own) => Tensor::from_array((shape, own))?.into(),
        })
    }
    let shape = &array.shape[..];
    match array.datatype {
        Datatype::Bool => {
            let flags: Vec<_> = array.data.iter().map(|&byte| byte != 0).collect();
            Ok(Tensor::from_array((shape, flags))?.into())
        }
        Datatype::Bytes => {
            let strings = split_strings(&array.data).unwrap_or_default();
            let texts = strings
                .into_iter()
                .map(|string| match str::from_utf8(string) {
                    Ok(text) if !text.contains('\0') => Ok(text.to_owned()),
                    _ => Err(Error::new("a string must be UTF-8, with no NUL in it")),
                });
            let texts = texts.collect::<Result<Vec<_>>>()?;
            Ok(Tensor::from_string_array((shape, &texts[..]))?.into())
        }
        Datatype::Uint8 => numbers::<u8>(array),
        Datatype::Uint16 => numbers::<u16>(array),
        Datatype::Uint32 => numbers::<u32>(array),
        Datatype::Uint64 => numbers::<u64>(array),
        Datatype::Int8 => numbers::<i8>(array),
        Datatype::Int16 => numbers::<i16>(array),
        Datatype::Int32 => numbers::<i32>(array),
        Datatype::Int64 => numbers::<i64>(array),
        Datatype::Fp16 => numbers::<f16>(array),
        Datatype::Bf16 => numbers::<bf16>(array),
        Datatype::Fp32 => numbers::<f32>(array),
        Datatype::Fp64 => numbers::<f64>(array),
        other => Err(Error::new(format!("ONNX has no {other} tensors"))),
    }
}

/// An output is copied, since it may be a view of an input or of the session's memory.
pub(super) fn to_array(value: &DynValue) -> Result<Array> {
    fn bytes<T: Element + NoUninit>(value: &DynValue) -> Result<Bytes> {
        let (_, elements) = value.try_extract_tensor::<T>()?;
        Ok(Bytes::copy_from_slice(cast_slice(elements)))
    }
    let ValueType::Tensor { ty, shape, .. } = value.dtype() else {
        return Err(Error::new("it is not a tensor"));
    };
    let (datatype, data) = match ty {
        TensorElementType::String => {
            let data = join_strings(&value.try_extract_strings()?.1);
            let too_long = || Error::new("a string is too long");
            (Datatype::Bytes, data.ok_or_else(too_long)?)
        }
        TensorElementType::Bool => (Datatype::Bool, bytes::<bool>(value)?),
        TensorElementType::Uint8 => (Datatype::Uint8, bytes::<u8>(value)?),
        TensorElementType::Uint16 => (Datatype::Uint16, bytes::<u16>(value)?),
        TensorElementType::Uint32 => (Datatype::Uint32, bytes::<u32>(value)?),
        TensorElementType::Uint64 => (Datatype::Uint64, bytes::<u64>(value)?),
        TensorElementType::Int8 => (Datatype::Int8, bytes::<i8>(value)?),
        TensorElementType::Int16 => (Datatype::Int16, bytes::<i16>(value)?),
        TensorElementType::Int32 => (Datatype::Int32, bytes::<i32>(value)?),
        TensorElementType::Int64 => (Datatype::Int64, bytes::<i64>(value)?),
        TensorElementType::Float16 => (Datatype::Fp16, bytes::<f16>(value)?),
        TensorElementType::Bfloat16 => (Datatype::Bf16, bytes::<bf16>(value)?),
        TensorElementType::Float32 => (Datatype::Fp32, bytes::<f32>(value)?),
        TensorElementType::Float64 => (Datatype::Fp64, bytes::<f64>(value)?),
        other => return Err(Error::new(format!("the protocol has no {other} tensors"))),
    };
    let size = |&size: &i64| usize::try_from(size).unwrap_or(0);
    Ok(Array {
        datatype,
        shape: shape.iter().map(size).collect(),
        data,
    })
}
