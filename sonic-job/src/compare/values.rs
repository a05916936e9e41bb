//! Reads a tensor of any datatype as numbers, and shows numbers.

use std::fmt;

use bytemuck::{Pod, pod_read_unaligned};
use half::{bf16, f16};
use sonic_client::Datatype;
use sonic_client::untyped::TensorSpec;

/// The elements in `bytes`. A `BYTES` tensor has none.
#[expect(clippy::cast_precision_loss, reason = "53 bits are enough")]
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

/// How far apart each pair of 64-bit integers is, which their `f64`s may not tell. Other datatypes
/// give nothing.
#[expect(clippy::cast_precision_loss, reason = "a gap that is not 0 stays so")]
pub(super) fn wide_gaps(
    spec: &TensorSpec,
    ours: &[u8],
    theirs: &[u8],
) -> impl Iterator<Item = f64> {
    let datatype = spec.datatype;
    let pairs = ours.as_chunks().0.iter().zip(theirs.as_chunks().0);
    let gaps = pairs.map_while(move |(&a, &b)| match datatype {
        Datatype::Int64 => Some(i64::from_ne_bytes(a).abs_diff(i64::from_ne_bytes(b))),
        Datatype::Uint64 => Some(u64::from_ne_bytes(a).abs_diff(u64::from_ne_bytes(b))),
        _ => None,
    });
    gaps.map(|gap| gap as f64)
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
    use sonic_client::untyped::FixedFormat;

    #[test]
    fn integers_that_round_to_one_float_still_differ() {
        let gaps = |datatype, a: i64, b: i64| {
            let spec = TensorSpec::new("x", datatype, &[1]);
            wide_gaps(&spec, &a.to_ne_bytes(), &b.to_ne_bytes()).collect::<Vec<_>>()
        };
        assert_eq!(gaps(Datatype::Int64, 1 << 60, (1 << 60) + 1), [1.0]);
        assert_eq!(gaps(Datatype::Int64, -1, 1), [2.0]);
        assert_eq!(gaps(Datatype::Uint64, i64::MAX, i64::MIN), [1.0]);
        assert!(gaps(Datatype::Fp64, 0, 1).is_empty());
    }

    #[test]
    fn every_kind_of_element_is_read_as_its_number() {
        let read = |spec: TensorSpec, bytes: &[u8]| values(&spec, bytes).collect::<Vec<_>>();
        let spec = |datatype| TensorSpec::new("x", datatype, &[1]);
        assert_eq!(read(spec(Datatype::Int8), &[0xff, 2]), [-1.0, 2.0]);
        assert_eq!(read(spec(Datatype::Int64), &(-5_i64).to_le_bytes()), [-5.0]);
        assert_eq!(read(spec(Datatype::Fp16), &[0x00, 0x3e]), [1.5]);
        assert!(read(spec(Datatype::Bytes), &[1, 0, 0, 0, b'a']).is_empty());

        let mut fixed = spec(Datatype::Int16);
        fixed.fixed_point = Some(FixedFormat {
            signed: true,
            width: 16,
            integer_bits: 6,
        });
        assert_eq!(read(fixed, &[0x00, 0xfa]), [-1.5]);
    }
}
