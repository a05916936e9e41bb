//! A converter that a server applies on its own side, to a tensor that travels as `FP32`.

use std::sync::Arc;

use bytes::Bytes;

use super::distortion::{BLOCK, losses_in};
use crate::convert::{Conversion, Converter, FixedLayout, Losses, Registry};
use crate::tensor::Element;

/// The widest fixed point that a converter has.
const WIDEST: u32 = 32;

pub(crate) struct Remote {
    pub(crate) converter: Arc<dyn Converter>,
    /// Values between these bounds are known to fit. Comparing costs far less than converting.
    safe: (f32, f32),
}

impl Remote {
    /// `None` if no converter has the range of the type of this name.
    #[expect(clippy::cast_possible_truncation, reason = "the bounds are exclusive")]
    pub(crate) fn named(name: &str, registry: &Registry) -> Option<Self> {
        let found = (registry.find(name).ok()).or_else(|| registry.find(&narrowed(name)?).ok());
        let Conversion::Converted(converter) = found? else {
            return None;
        };
        let range = FixedLayout::of(converter.name()).map(FixedLayout::range);
        let safe = range.map_or((0.0, 0.0), |own| (*own.start() as f32, *own.end() as f32));
        Some(Self { converter, safe })
    }

    /// What the server will lose of a tensor that it gets in these `pieces`.
    pub(crate) fn losses(&self, pieces: impl Iterator<Item = Bytes>) -> Losses {
        let (lowest, highest) = self.safe;
        #[expect(clippy::needless_bitwise_bool, reason = "only so is it vectorised")]
        let fits = |all, &value: &f32| all & (lowest < value) & (value < highest);
        let mut losses = Losses::default();
        for piece in pieces {
            for block in f32::cast(&piece).chunks(BLOCK) {
                if !block.iter().fold(true, fits) {
                    losses += losses_in(&*self.converter, block);
                }
            }
        }
        losses
    }
}

/// A type with the range of a fixed-point one that is too wide for a converter, and coarser steps.
fn narrowed(name: &str) -> Option<String> {
    let (kind, arguments) = name.split_once('<')?;
    let (width, rest) = arguments.split_once(',')?;
    let is_wider = width.trim().parse::<u32>().ok()? > WIDEST;
    (is_wider && kind.ends_with("fixed")).then(|| format!("{kind}<{WIDEST},{rest}"))
}
