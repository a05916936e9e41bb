//! Moves elements between their wire form and the `double`s that a simulation takes.
//!
//! The library has an entry point for `float` too. That would round a type of more than 24 bits,
//! and a value that is rounded past the end of its range wraps.

use std::sync::Arc;

use sonic_client::convert::{Conversion, Converter, FixedLayout, Losses, Registry};
use sonic_proto::Datatype;

#[derive(Debug)]
pub(super) enum Wire {
    /// The wire holds the bits of the project's type.
    Bits(Fixed),
    /// The wire holds `f32`, which is converted here as a client would have done.
    Quantised(Fixed),
    /// The wire holds `f32`, and only the library knows the project's type.
    Float,
}

impl Wire {
    pub(super) fn decode(&self, wire: &[u8], losses: &mut Losses) -> Vec<f64> {
        let floats = || wire.as_chunks().0.iter().copied().map(f32::from_le_bytes);
        match self {
            Self::Bits(fixed) => fixed.values(wire),
            Self::Quantised(fixed) => {
                let floats: Vec<_> = floats().collect();
                let mut bits = vec![0; floats.len() * fixed.element_size];
                *losses += fixed.converter.encode(&floats, &mut bits);
                fixed.values(&bits)
            }
            Self::Float => floats().map(f64::from).collect(),
        }
    }

    pub(super) fn encode(&self, values: &[f64]) -> Vec<u8> {
        let values = values.iter();
        match self {
            Self::Bits(fixed) => values
                .map(|&value| fixed.layout.bits(value).to_le_bytes())
                .flat_map(|word| word.into_iter().take(fixed.element_size))
                .collect(),
            #[expect(clippy::cast_possible_truncation, reason = "the wire is FP32")]
            Self::Quantised(_) | Self::Float => values
                .flat_map(|&value| (value as f32).to_le_bytes())
                .collect(),
        }
    }
}

/// A type of the project that a built-in converter has.
#[derive(Debug)]
pub(super) struct Fixed {
    pub converter: Arc<dyn Converter>,
    layout: FixedLayout,
    element_size: usize,
}

impl Fixed {
    pub(super) fn named(precision: &str) -> Option<Self> {
        let Ok(Conversion::Converted(converter)) = Registry::default().find(precision) else {
            return None;
        };
        Some(Self {
            layout: FixedLayout::of(precision)?,
            element_size: converter.wire_type().size()?,
            converter,
        })
    }

    /// Whether a tensor with this converter's suffix and this datatype holds the type's bits.
    pub(super) fn matches(&self, suffix: &str, datatype: Datatype) -> bool {
        let named = Registry::default().find(suffix);
        datatype == self.converter.wire_type()
            && named.is_ok_and(|own| own.name() == self.converter.name())
    }

    fn values(&self, wire: &[u8]) -> Vec<f64> {
        let value = |element: &[u8]| {
            let mut word = [0; 4];
            word[..element.len()].copy_from_slice(element);
            self.layout.value(u32::from_le_bytes(word))
        };
        wire.chunks_exact(self.element_size).map(value).collect()
    }
}
