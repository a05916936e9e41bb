//! Moves elements between their wire form and the four types that the engine computes in.

use std::fmt::Display;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use rten::{DataType, Value};
use rten_tensor::Tensor;
use sonic_client::convert::{Conversion, Converter, Losses, Registry};
use sonic_proto::Datatype;

use super::exact::INTEGER_CURE;

#[derive(Debug)]
pub(super) enum Codec {
    /// The wire holds the engine's own type.
    Unchanged(DataType),
    /// `BOOL`, computed as `i32`.
    Bool,
    /// Any other integer, computed as `i32`. Each function refuses a value that does not fit.
    Integer {
        narrow: fn(&[u8]) -> Result<Vec<i32>, String>,
        widen: fn(&[i32]) -> Result<Vec<u8>, String>,
    },
    /// The wire holds the converter's type.
    Converted(Arc<dyn Converter>),
    /// The wire holds `f32`, which is passed through the converter's type.
    Quantised(Arc<dyn Converter>),
}

impl Codec {
    /// The codec of a tensor that has no converter, if the engine can hold it at all.
    pub(super) fn plain(datatype: Datatype) -> Option<Self> {
        let built_in = |name| match Registry::default().find(name) {
            Ok(Conversion::Converted(converter)) => Some(Self::Converted(converter)),
            _ => None,
        };
        match datatype {
            Datatype::Fp32 => Some(Self::Unchanged(DataType::Float)),
            Datatype::Int32 => Some(Self::Unchanged(DataType::Int32)),
            Datatype::Int8 => Some(Self::Unchanged(DataType::Int8)),
            Datatype::Uint8 => Some(Self::Unchanged(DataType::UInt8)),
            Datatype::Bool => Some(Self::Bool),
            Datatype::Int16 => Some(Self::integer::<i16>()),
            Datatype::Int64 => Some(Self::integer::<i64>()),
            Datatype::Uint16 => Some(Self::integer::<u16>()),
            Datatype::Uint32 => Some(Self::integer::<u32>()),
            Datatype::Uint64 => Some(Self::integer::<u64>()),
            Datatype::Fp16 => built_in("fp16"),
            Datatype::Bf16 => built_in("bf16"),
            _ => None,
        }
    }

    fn integer<T: Pod + Display + TryInto<i32> + TryFrom<i32>>() -> Self {
        Self::Integer {
            narrow: |wire| {
                let narrow = |value: T| {
                    value.try_into().map_err(|_| {
                        format!("{value} does not fit the 32 bits in which this server computes. {INTEGER_CURE}")
                    })
                };
                elements(wire).into_iter().map(narrow).collect()
            },
            widen: |values| {
                let widen =
                    |&value| T::try_from(value).map_err(|_| format!("{value} is out of range"));
                let wide: Vec<T> = values.iter().map(widen).collect::<Result<_, _>>()?;
                Ok(bytes(&wide))
            },
        }
    }

    pub(super) fn element_type(&self) -> DataType {
        match self {
            Self::Unchanged(element_type) => *element_type,
            Self::Bool | Self::Integer { .. } => DataType::Int32,
            Self::Converted(_) | Self::Quantised(_) => DataType::Float,
        }
    }

    /// Reads an input, whose size the caller has checked against `shape`.
    pub(super) fn decode(
        &self,
        wire: &[u8],
        shape: &[usize],
        losses: &mut Losses,
    ) -> Result<Value, String> {
        match self {
            Self::Unchanged(DataType::Int32) => value::<i32>(shape, elements(wire)),
            Self::Unchanged(DataType::Int8) => value::<i8>(shape, elements(wire)),
            Self::Unchanged(DataType::UInt8) => value(shape, wire.to_vec()),
            Self::Unchanged(_) => value::<f32>(shape, elements(wire)),
            Self::Bool => value(shape, wire.iter().map(|&x| i32::from(x != 0)).collect()),
            Self::Integer { narrow, .. } => value(shape, narrow(wire)?),
            Self::Converted(converter) => {
                let mut values = vec![0.0; wire.len() / element_size(&**converter)];
                converter.decode(wire, &mut values);
                value(shape, values)
            }
            Self::Quantised(converter) => {
                value(shape, quantise(&**converter, elements(wire), losses))
            }
        }
    }

    /// Writes an output.
    pub(super) fn encode(&self, value: Value, losses: &mut Losses) -> Result<Vec<u8>, String> {
        let as_flag = |value: i32| u8::from(value != 0);
        Ok(match self {
            Self::Unchanged(DataType::Int32) => bytes::<i32>(&data(value)?),
            Self::Unchanged(DataType::Int8) => bytes::<i8>(&data(value)?),
            Self::Unchanged(DataType::UInt8) => data(value)?,
            Self::Unchanged(_) => bytes::<f32>(&data(value)?),
            Self::Bool => data(value)?.into_iter().map(as_flag).collect(),
            Self::Integer { widen, .. } => widen(&data(value)?)?,
            Self::Converted(converter) => convert(&**converter, &data(value)?, losses),
            Self::Quantised(converter) => bytes(&quantise(&**converter, data(value)?, losses)),
        })
    }
}

fn bytes<T: Pod>(elements: &[T]) -> Vec<u8> {
    cast_slice(elements).to_vec()
}

fn elements<T: Pod>(wire: &[u8]) -> Vec<T> {
    let mut elements = vec![T::zeroed(); wire.len() / size_of::<T>()];
    cast_slice_mut(&mut elements).copy_from_slice(wire);
    elements
}

fn value<T>(shape: &[usize], elements: Vec<T>) -> Result<Value, String>
where
    Value: From<Tensor<T>>,
{
    Value::from_shape(shape, elements).map_err(|error| error.to_string())
}

fn data<T: Clone>(value: Value) -> Result<Vec<T>, String>
where
    Tensor<T>: TryFrom<Value, Error: Display>,
{
    let tensor = Tensor::try_from(value).map_err(|error| error.to_string())?;
    Ok(tensor.into_data())
}

fn element_size(converter: &dyn Converter) -> usize {
    let size = converter.wire_type().size();
    size.expect("the registry finds only converters with a fixed size")
}

fn convert(converter: &dyn Converter, values: &[f32], losses: &mut Losses) -> Vec<u8> {
    let mut wire = vec![0; values.len() * element_size(converter)];
    *losses += converter.encode(values, &mut wire);
    wire
}

fn quantise(converter: &dyn Converter, mut values: Vec<f32>, losses: &mut Losses) -> Vec<f32> {
    let wire = convert(converter, &values, losses);
    converter.decode(&wire, &mut values);
    values
}
