//! Puts a tensor through its converter, on its way into or out of the network.

use std::sync::Arc;

use bytes::Bytes;
use sonic_client::convert::{Converter, Losses};

use crate::array::{bytes_of, elements};

/// The network has `FP32` wherever there is a converter.
#[derive(Debug)]
pub(super) enum Codec {
    /// The wire holds the network's own type.
    Unchanged,
    /// The wire holds the converter's type.
    Converted(Arc<dyn Converter>),
    /// The wire holds `f32`, which is passed through the converter's type.
    Quantised(Arc<dyn Converter>),
}

impl Codec {
    /// What the network takes for an input.
    pub(super) fn decode(&self, wire: &Bytes, losses: &mut Losses) -> Bytes {
        match self {
            Self::Unchanged => wire.clone(),
            Self::Converted(converter) => restore(&**converter, wire),
            Self::Quantised(converter) => {
                restore(&**converter, &convert(&**converter, wire, losses))
            }
        }
    }

    /// What the client gets for an output.
    pub(super) fn encode(&self, made: &Bytes, losses: &mut Losses) -> Bytes {
        match self {
            Self::Converted(converter) => convert(&**converter, made, losses).into(),
            Self::Unchanged | Self::Quantised(_) => self.decode(made, losses),
        }
    }
}

fn element_size(converter: &dyn Converter) -> usize {
    let size = converter.wire_type().size();
    size.expect("the registry finds only converters with a fixed size")
}

fn convert(converter: &dyn Converter, floats: &[u8], losses: &mut Losses) -> Vec<u8> {
    let floats = elements::<f32>(floats);
    let mut wire = vec![0; floats.len() * element_size(converter)];
    *losses += converter.encode(&floats, &mut wire);
    wire
}

fn restore(converter: &dyn Converter, wire: &[u8]) -> Bytes {
    let mut floats = vec![0.0; wire.len() / element_size(converter)];
    converter.decode(wire, &mut floats);
    bytes_of(floats)
}
