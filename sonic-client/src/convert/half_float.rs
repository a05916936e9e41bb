//! The 16-bit floats. The `half` crate rounds to nearest even, with the CPU's instructions if any.

use bytemuck::{cast_slice, cast_slice_mut};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::{Converter, Losses, assert_sizes};
use crate::Datatype;

/// `half` wants aligned slices, so values pass through a buffer that stays in the cache.
const BUFFERED: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub(super) struct HalfFloat {
    name: &'static str,
    pub(super) datatype: Datatype,
    /// The exponent's bits, which are all set in infinities and NaNs.
    exponent: u16,
    narrow: fn(&mut [u16], &[f32]),
    widen: fn(&[u16], &mut [f32]),
}

pub(super) const FP16: HalfFloat = HalfFloat {
    name: "fp16",
    datatype: Datatype::Fp16,
    exponent: f16::INFINITY.to_bits(),
    narrow: |bits, values| cast_slice_mut::<_, f16>(bits).convert_from_f32_slice(values),
    widen: |bits, values| cast_slice::<_, f16>(bits).convert_to_f32_slice(values),
};

pub(super) const BF16: HalfFloat = HalfFloat {
    name: "bf16",
    datatype: Datatype::Bf16,
    exponent: bf16::INFINITY.to_bits(),
    narrow: |bits, values| cast_slice_mut::<_, bf16>(bits).convert_from_f32_slice(values),
    widen: |bits, values| cast_slice::<_, bf16>(bits).convert_to_f32_slice(values),
};

impl Converter for HalfFloat {
    fn name(&self) -> &str {
        self.name
    }

    fn wire_type(&self) -> Datatype {
        self.datatype
    }

    fn encode(&self, values: &[f32], wire: &mut [u8]) -> Losses {
        assert_sizes(self.datatype, values, wire);
        let exponent = self.exponent;
        let mut losses = Losses::default();
        let mut buffer = [0_u16; BUFFERED];
        let (wire, _) = wire.as_chunks_mut();
        for (values, wire) in values.chunks(BUFFERED).zip(wire.chunks_mut(BUFFERED)) {
            let buffer = &mut buffer[..values.len()];
            (self.narrow)(buffer, values);
            let mut lost = 0_u16;
            for (bits, element) in buffer.iter().zip(wire) {
                *element = bits.to_le_bytes();
                lost += u16::from(bits & exponent == exponent);
            }
            if lost > 0 {
                let not_finite = values.iter().filter(|value| !value.is_finite()).count() as u64;
                losses += Losses::new(u64::from(lost) - not_finite, not_finite);
            }
        }
        losses
    }

    fn decode(&self, wire: &[u8], values: &mut [f32]) {
        assert_sizes(self.datatype, values, wire);
        let mut buffer = [0_u16; BUFFERED];
        let (wire, _) = wire.as_chunks();
        for (wire, values) in wire.chunks(BUFFERED).zip(values.chunks_mut(BUFFERED)) {
            let buffer = &mut buffer[..values.len()];
            for (bits, element) in buffer.iter_mut().zip(wire) {
                *bits = u16::from_le_bytes(*element);
            }
            (self.widen)(buffer, values);
        }
    }
}
