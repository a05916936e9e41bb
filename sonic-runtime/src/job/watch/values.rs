//! Reads a tensor of any datatype as numbers, and shows numbers.

use std::fmt;

use bytemuck::{Pod, pod_read_unaligned};
use half::{bf16, f16};

use crate::Datatype;
use crate::model::TensorSpec;

/// The elements in `bytes`. A `BYTES` tensor has none.
#[expect(
    clippy::cast_precision_loss,
    reason = "53 bits are enough for a report"
)]
pub(super) fn values(spec: &TensorSpec, bytes: &[u8]) -> impl Iterator<Item = f64> {
    fn widen<T: Pod + Into<f64>>(element: &[u8]) -> f64 {
        pod_read_unaligned::<T>(element).into()
    }
    let read: Option<fn(&[u8]) -> f64> = match spec.datatype {
        Datatype::Bool | Datatype::Uint8 => Some(widen::<u8>),
        Datatype::Uint16 => Some(widen::<u16>),
        Datatype::Uint32 => Some(widen::<u32>),
        Datatype::Uint64 => Some(|element| pod_read_unaligned::<u64>(element) as f64),
        Datatype::Int8 => Some(widen::<i8>),
        Datatype::Int16 => Some(widen::<i16>),
        Datatype::Int32 => Some(widen::<i32>),
        Datatype::Int64 => Some(|element| pod_read_unaligned::<i64>(element) as f64),
        Datatype::Fp16 => Some(widen::<f16>),
        Datatype::Bf16 => Some(widen::<bf16>),
        Datatype::Fp32 => Some(widen::<f32>),
        Datatype::Fp64 => Some(widen::<f64>),
        _ => None,
    };
    // A tensor of the `fixed` crate's types holds a number of steps.
    let steps_in_one = spec.fixed_point.map_or(1.0, |format| {
        (1_u64 << format.width) as f64 / (1_u64 << format.integer_bits) as f64
    });
    let elements = bytes.chunks_exact(spec.datatype.size().unwrap_or(1));
    elements.map_while(move |element| Some(read?(element) / steps_in_one))
}

/// Shows the digits that an `f32` has, with an exponent if the number is very small or large.
pub(super) struct Brief(pub(super) f64);

impl fmt::Display for Brief {
    #[expect(clippy::cast_possible_truncation, reason = "fewer digits are the aim")]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 as f32 {
            narrow if narrow.is_normal() => write!(f, "{narrow:?}"),
            _ => write!(f, "{:?}", self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::FixedFormat;

    #[test]
    fn every_kind_of_element_is_read_as_its_number() {
        let read = |spec: TensorSpec, bytes: &[u8]| values(&spec, bytes).collect::<Vec<_>>();
        let spec = |datatype| TensorSpec::new("x", datatype, &[1]);
        assert_eq!(read(spec(Datatype::Int8), &[0xff, 2]), [-1.0, 2.0]);
        assert_eq!(read(spec(Datatype::Int64), &(-5_i64).to_le_bytes()), [-5.0]);
        assert_eq!(read(spec(Datatype::Fp16), &[0x00, 0x3e]), [1.5]);
        assert!(read(spec(Datatype::Bytes), &[1, 0, 0, 0, b'a']).is_empty());

        let fixed_point = Some(FixedFormat {
            signed: true,
            width: 16,
            integer_bits: 6,
        });
        assert_eq!(
            read(
                TensorSpec {
                    fixed_point,
                    ..spec(Datatype::Int16)
                },
                &[0x00, 0xfa]
            ),
            [-1.5]
        );
    }
}
