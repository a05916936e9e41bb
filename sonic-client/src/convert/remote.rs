//! A converter that a server applies on its own side, to a tensor that travels as `FP32`.

use std::sync::Arc;

use super::distortion::{BLOCK, losses_in};
use super::{Conversion, Converter, FixedLayout, Losses, Registry};

/// The widest fixed point that a converter has.
const WIDEST: u32 = 32;

pub(crate) struct Remote {
    pub(crate) converter: Arc<dyn Converter>,
    /// Values between these are known to fit. Comparing costs far less than converting.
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

    /// What the server will lose of `values`.
    pub(crate) fn losses(&self, values: &[f32]) -> Losses {
        let (lowest, highest) = self.safe;
        let mut losses = Losses::default();
        for block in values.chunks(BLOCK) {
            #[expect(
                clippy::needless_bitwise_bool,
                reason = "with no branch, it is vectorised"
            )]
            let fits = |all, &value: &f32| all & (lowest < value) & (value < highest);
            if !block.iter().fold(true, fits) {
                losses += losses_in(&*self.converter, block);
            }
        }
        losses
    }
}

/// For a fixed-point type that is too wide for a converter, one with its range and coarser steps.
fn narrowed(name: &str) -> Option<String> {
    let (kind, arguments) = name.split_once('<')?;
    let (width, rest) = arguments.split_once(',')?;
    let is_wider = width.trim().parse::<u32>().ok()? > WIDEST;
    (is_wider && kind.ends_with("fixed")).then(|| format!("{kind}<{WIDEST},{rest}"))
}
