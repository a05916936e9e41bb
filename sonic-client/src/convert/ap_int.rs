//! Xilinx's `ap_int` and `ap_uint`.

use super::fixed_point::{FixedPoint, Format};
use super::{Converter, Losses};
use crate::Datatype;

/// Fixed point with no fraction, but for one oddity of Xilinx's header: it turns every value
/// between -0.5 and 0 into +1. A host program that uses the header sends that to the chip.
pub(super) struct ApInt {
    name: String,
    whole: FixedPoint,
}

impl ApInt {
    pub(super) fn new(format: Format) -> Self {
        let kind = if format.signed { "int" } else { "uint" };
        Self {
            name: format!("ap_{kind}<{}>", format.width),
            whole: FixedPoint::new(format),
        }
    }
}

impl Converter for ApInt {
    fn name(&self) -> &str {
        &self.name
    }

    fn wire_type(&self) -> Datatype {
        self.whole.wire_type()
    }

    fn encode(&self, values: &[f32], wire: &mut [u8]) -> Losses {
        let losses = self.whole.encode(values, wire);
        let size = self.wire_type().size().unwrap_or(1);
        for (&value, element) in values.iter().zip(wire.chunks_exact_mut(size)) {
            element[0] |= u8::from(-0.5 < value && value < 0.0);
        }
        losses
    }

    fn decode(&self, wire: &[u8], values: &mut [f32]) {
        self.whole.decode(wire, values);
    }
}
