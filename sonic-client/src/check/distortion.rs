//! Which of a converter's losses make an event bad.

use crate::Settings;
use crate::convert::{Converter, Losses};

/// How many values are encoded at a time where only their losses are wanted.
pub(super) const BLOCK: usize = 256;

/// Why an event cannot go on, if `converter` had these `losses` in its `tensors` of `f32`.
pub(crate) fn objection(
    settings: &Settings,
    converter: &dyn Converter,
    losses: Losses,
    tensors: impl IntoIterator<Item = impl AsRef<[u8]>>,
) -> Option<String> {
    let name = converter.name();
    if settings.strict_conversion && losses.total() > 0 {
        return Some(losses.describe(name) + " (`strict_conversion`)");
    }
    if settings.allow_wrapping || !may_distort(converter, losses) {
        return None;
    }
    let (value, result) = (tensors.into_iter()).find_map(|tensor| {
        // A reply's tensors need not be aligned.
        let mut blocks = tensor.as_ref().as_chunks().0.chunks(BLOCK);
        blocks.find_map(|block| {
            let values: Vec<_> = block.iter().copied().map(f32::from_le_bytes).collect();
            first_distorted(converter, &values)
        })
    })?;
    let cure = if value.is_nan() {
        "replace it"
    } else {
        "use a wider type or one that saturates"
    };
    Some(format!(
        "{value:?} would become {result:?} in `{name}`; {cure}, or set `allow_wrapping`"
    ))
}

/// The losses in at most a [`BLOCK`] of values.
pub(super) fn losses_in(converter: &dyn Converter, values: &[f32]) -> Losses {
    let mut wire = [0; BLOCK * size_of::<u64>()];
    let size = converter.wire_type().size().unwrap_or(0);
    converter.encode(values, &mut wire[..values.len() * size])
}

fn may_distort(converter: &dyn Converter, losses: Losses) -> bool {
    losses.not_finite > 0 || (losses.overflowed > 0 && !converter.saturates())
}

/// The first value that is neither kept nor saturated, and what becomes of it.
fn first_distorted(converter: &dyn Converter, values: &[f32]) -> Option<(f32, f32)> {
    if !may_distort(converter, losses_in(converter, values)) {
        return None;
    }
    let mut wire = vec![0; converter.wire_type().size()?];
    values.iter().find_map(|&value| {
        let is_lost = converter.encode(&[value], &mut wire).total() > 0;
        let mut result = [0.0];
        converter.decode(&wire, &mut result);
        let [result] = result;
        let is_meant = if value.is_nan() {
            result.is_nan()
        } else {
            converter.saturates() || result.to_bits() == value.to_bits()
        };
        (is_lost && !is_meant).then_some((value, result))
    })
}
