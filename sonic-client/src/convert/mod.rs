//! Converters between a producer's `f32` values and a server's wire type.
//!
//! A converter is chosen by name when a client connects, so one compiled producer can use GPU and
//! FPGA servers of different precision.
//!
//! ```
//! use sonic_runtime::convert::{Conversion, Registry};
//!
//! let Conversion::Converted(converter) = Registry::default().find("ap_fixed<16,6>")? else {
//!     unreachable!("only standard converters leave values as they are");
//! };
//! let mut wire = [0; 4];
//! let losses = converter.encode(&[1.5, 33.0], &mut wire);
//! assert_eq!(losses.overflowed, 1);
//!
//! let mut values = [0.0; 2];
//! converter.decode(&wire, &mut values);
//! assert_eq!(values, [1.5, -31.0]);
//! # Ok::<(), sonic_runtime::convert::UnknownConverter>(())
//! ```

#[cfg(target_arch = "x86_64")]
mod avx2;
pub(crate) mod builtin;
mod fixed_point;
mod half_float;
mod layout;
mod portable;
mod registry;

use std::fmt;
use std::ops::AddAssign;

#[doc(hidden)]
pub use builtin::builtin_wire_type;
#[doc(hidden)]
pub use layout::FixedLayout;
pub use registry::{Conversion, Registry, UnknownConverter};

use crate::Datatype;

/// Converts one tensor between `f32` and what a server takes, in both directions.
pub trait Converter: Send + Sync + 'static {
    /// The name by which servers and settings choose the converter.
    fn name(&self) -> &str;

    /// The datatype that the converter sends and receives, which must have a fixed size.
    fn wire_type(&self) -> Datatype;

    /// Overwrites `wire`, which has room for exactly `values.len()` little-endian elements.
    fn encode(&self, values: &[f32], wire: &mut [u8]) -> Losses;

    /// Overwrites `values` from `wire`, which holds exactly that many elements, at any alignment.
    fn decode(&self, wire: &[u8], values: &mut [f32]);

    /// Whether the converter is meant to clip values that are out of range. If not, a client refuses
    /// an event that has one.
    fn saturates(&self) -> bool {
        false
    }
}

impl fmt::Debug for dyn Converter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Converter").field(&self.name()).finish()
    }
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

impl Losses {
    /// Makes the counts that a [`Converter`] returns. No value is in both.
    #[must_use]
    pub const fn new(overflowed: u64, not_finite: u64) -> Self {
        Self {
            overflowed,
            not_finite,
        }
    }

    /// The number of values lost in either way.
    #[must_use]
    pub const fn total(self) -> u64 {
        self.overflowed + self.not_finite
    }

    pub(crate) fn describe(self, converter: &str) -> String {
        let (overflowed, not_finite) = (self.overflowed, self.not_finite);
        format!("{overflowed} values overflowed `{converter}` and {not_finite} were not finite")
    }
}

impl AddAssign for Losses {
    fn add_assign(&mut self, other: Self) {
        self.overflowed += other.overflowed;
        self.not_finite += other.not_finite;
    }
}

/// Holds a caller to the sizes that [`Converter`] promises, so that a mistake cannot drop values.
#[track_caller]
fn assert_sizes(wire_type: Datatype, values: &[f32], wire: &[u8]) {
    assert_eq!(
        wire_type.size().map(|size| size * values.len()),
        Some(wire.len()),
        "the wire buffer must hold exactly {} {wire_type} elements",
        values.len()
    );
}
