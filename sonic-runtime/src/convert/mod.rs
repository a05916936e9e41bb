//! Converters between a producer's `f32` values and a server's wire type.

use crate::Datatype;

/// Converts one tensor between `f32` and what a server takes, in both directions.
pub trait Converter: Send + Sync + 'static {
    /// The name by which servers and settings choose it.
    fn name(&self) -> &str;

    /// The datatype that it sends and receives. It must have a fixed size.
    fn wire_type(&self) -> Datatype;

    /// Overwrites `wire`, which has room for exactly `values.len()` little-endian elements.
    fn encode(&self, values: &[f32], wire: &mut [u8]) -> Losses;

    /// Overwrites `values` from `wire`, which holds exactly that many elements, at any alignment.
    fn decode(&self, wire: &[u8], values: &mut [f32]);
}

/// How many values a conversion could not represent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Losses {
    /// Finite values outside the wire type's range.
    pub overflowed: u64,
    /// NaNs and infinities.
    pub not_finite: u64,
}
