//! One part of a job that many machines share.
//!
//! The files are laid end to end and cut into parts of equal size. So a shard finds its files by
//! their sizes alone, and has to count the events of at most two.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shard {
    pub(crate) index: u32,
    pub(crate) count: u32,
}

/// The part from `start` to `end` of a file that is `whole` long.
#[derive(Clone, Copy)]
pub(super) struct Share {
    start: u128,
    end: u128,
    whole: u128,
}

/// More shards would overflow the arithmetic on the largest files.
const MAX_SHARDS: u32 = 1_000_000;

impl Shard {
    /// The positions of the shard's files among so many, if it takes only whole ones.
    pub(crate) fn whole_files(self, files: usize) -> Range<usize> {
        let cut = |index: u32| (files as u128 * u128::from(index)).div_ceil(self.count.into());
        let [start, end] =
            [self.index, self.index + 1].map(|index| cut(index).try_into().unwrap_or(files));
        start..end
    }

    /// The shard's part of each file of these sizes. Every shard has an empty file, to warn of.
    pub(super) fn shares(self, sizes: &[u64]) -> Vec<Option<Share>> {
        // Lengths count in `1 / count` of a byte, so that no cut is rounded.
        let total: u128 = sizes.iter().copied().map(u128::from).sum();
        let (start, mut offset) = (total * u128::from(self.index), 0);
        let share = |&size: &u64| {
            let whole = u128::from(size) * u128::from(self.count);
            let [start, end] =
                [start, start + total].map(|cut| cut.saturating_sub(offset).min(whole));
            offset += whole;
            (start < end || whole == 0).then_some(Share { start, end, whole })
        };
        sizes.iter().map(share).collect()
    }
}

impl Share {
    pub(super) const WHOLE: Self = Self {
        start: 0,
        end: 1,
        whole: 1,
    };

    pub(super) fn is_whole(self) -> bool {
        self.end - self.start == self.whole
    }

    /// The same share of so many events or bytes.
    pub(super) fn of(self, count: u64) -> Range<u64> {
        let scaled = |cut: u128| cut.saturating_mul(count.into()) / self.whole.max(1);
        let [start, end] =
            [self.start, self.end].map(|cut| scaled(cut).try_into().unwrap_or(count));
        start..end
    }
}

#[derive(Debug, thiserror::Error)]
#[error("expected I/N with I from 0 to N-1, such as 0/8, and N at most {MAX_SHARDS}")]
pub(crate) struct BadShard;

impl FromStr for Shard {
    type Err = BadShard;

    fn from_str(text: &str) -> Result<Self, BadShard> {
        let (index, count) = text.split_once('/').ok_or(BadShard)?;
        match (index.trim().parse(), count.trim().parse()) {
            (Ok(index), Ok(count)) if index < count && count <= MAX_SHARDS => {
                Ok(Self { index, count })
            }
            _ => Err(BadShard),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_parts_in_order_are_the_whole(
            files in prop::collection::vec((1..1_u64 << 40, 0..40_u64), 1..6),
            count in 1..30_u32,
        ) {
            let sizes: Vec<_> = files.iter().map(|(size, _)| *size).collect();
            let mut found = Vec::new();
            for index in 0..count {
                for (file, share) in (Shard { index, count }).shares(&sizes).iter().enumerate() {
                    let events = share.map_or(0..0, |share| share.of(files[file].1));
                    found.extend(events.map(|event| (file, event)));
                }
            }
            let all = (0..files.len()).flat_map(|file| (0..files[file].1).map(move |event| (file, event)));
            prop_assert_eq!(found, all.collect::<Vec<_>>());
        }
    }
}
