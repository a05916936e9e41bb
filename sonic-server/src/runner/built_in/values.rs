//! Moves tensors between their wire form and the four types that rten computes in.

use std::fmt::Display;

use bytemuck::Pod;
use bytes::Bytes;
use half::{bf16, f16};
use rten::Value;
use rten_tensor::{Layout, Tensor};
use sonic_proto::Datatype;

use crate::array::{Array, bytes_of, elements};

pub(super) fn to_value(array: &Array) -> Result<Value, String> {
    match array.datatype {
        Datatype::Fp32 => value(array, |own: f32| own),
        Datatype::Int32 => value(array, |own: i32| own),
        Datatype::Int8 => value(array, |own: i8| own),
        Datatype::Uint8 => value(array, |own: u8| own),
        Datatype::Bool => value(array, |own: u8| i32::from(own != 0)),
        Datatype::Fp16 => value(array, f16::to_f32),
        Datatype::Bf16 => value(array, bf16::to_f32),
        Datatype::Int16 => narrow::<i16>(array),
        Datatype::Int64 => narrow::<i64>(array),
        Datatype::Uint16 => narrow::<u16>(array),
        Datatype::Uint32 => narrow::<u32>(array),
        Datatype::Uint64 => narrow::<u64>(array),
        other => Err(lacking(other)),
    }
}

pub(super) fn to_array(value: Value, datatype: Datatype) -> Result<Array, String> {
    let shape = value.shape().to_vec();
    let data = match datatype {
        Datatype::Fp32 => bytes_of::<f32>(data(value)?),
        Datatype::Int32 => bytes_of::<i32>(data(value)?),
        Datatype::Int8 => bytes_of::<i8>(data(value)?),
        Datatype::Uint8 => bytes_of::<u8>(data(value)?),
        Datatype::Bool => mapped(data(value)?, |own: i32| u8::from(own != 0)),
        Datatype::Fp16 => mapped(data(value)?, f16::from_f32),
        Datatype::Bf16 => mapped(data(value)?, bf16::from_f32),
        Datatype::Int16 => widen::<i16>(value)?,
        Datatype::Int64 => widen::<i64>(value)?,
        Datatype::Uint16 => widen::<u16>(value)?,
        Datatype::Uint32 => widen::<u32>(value)?,
        Datatype::Uint64 => widen::<u64>(value)?,
        other => return Err(lacking(other)),
    };
    Ok(Array {
        datatype,
        shape,
        data,
    })
}

fn lacking(datatype: Datatype) -> String {
    format!("rten has no {datatype} tensors")
}

fn value<Wire: Pod, Held>(array: &Array, convert: impl Fn(Wire) -> Held) -> Result<Value, String>
where
    Value: From<Tensor<Held>>,
{
    let held: Vec<_> = elements(&array.data).iter().copied().map(convert).collect();
    Value::from_shape(&array.shape[..], held).map_err(|error| error.to_string())
}

fn narrow<Wire: Pod + Display + TryInto<i32>>(array: &Array) -> Result<Value, String> {
    let narrow = |&own: &Wire| {
        (own.try_into())
            .map_err(|_| format!("{own} does not fit the 32 bits in which rten computes"))
    };
    let held: Result<Vec<i32>, _> = elements(&array.data).iter().map(narrow).collect();
    Value::from_shape(&array.shape[..], held?).map_err(|error| error.to_string())
}

fn widen<Wire: Pod + Send + TryFrom<i32>>(value: Value) -> Result<Bytes, String> {
    let widen = |own: i32| Wire::try_from(own).map_err(|_| format!("{own} is out of range"));
    let wide: Result<Vec<_>, _> = data(value)?.into_iter().map(widen).collect();
    Ok(bytes_of(wide?))
}

fn mapped<Held, Wire: Pod + Send>(held: Vec<Held>, convert: impl Fn(Held) -> Wire) -> Bytes {
    bytes_of(held.into_iter().map(convert).collect())
}

fn data<T: Clone>(value: Value) -> Result<Vec<T>, String>
where
    Tensor<T>: TryFrom<Value, Error: Display>,
{
    let tensor = Tensor::try_from(value).map_err(|error| error.to_string())?;
    Ok(tensor.into_data())
}
