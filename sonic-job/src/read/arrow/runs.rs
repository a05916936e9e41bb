//! Parquet's encoding of small numbers: runs of equal ones, between runs of bit-packed ones.
//!
//! It holds levels, booleans and places in a dictionary. The library keeps its decoder to itself.

use bytes::{Buf, Bytes};

/// Every method gives `None` if the bytes end too soon or make no sense.
pub(super) struct Runs {
    /// What follows the header of the current run.
    bytes: Bytes,
    bits: usize,
    /// The current run's number, unless the run is packed.
    equal: Option<u32>,
    len: usize,
    taken: usize,
}

impl Runs {
    /// Each number has so many bits.
    pub(super) fn new(bytes: Bytes, bits: u32) -> Option<Self> {
        (bits <= u32::BITS).then_some(Self {
            bytes,
            bits: bits as usize,
            equal: Some(0),
            len: 0,
            taken: 0,
        })
    }

    /// One packed run of single bits, with no header.
    pub(super) fn of_bits(bytes: Bytes) -> Self {
        Self {
            len: bytes.len() * 8,
            bytes,
            bits: 1,
            equal: None,
            taken: 0,
        }
    }

    /// The next number, and how often it stands there, up to `most` times.
    pub(super) fn next_equal(&mut self, most: usize) -> Option<(u32, usize)> {
        let count = self.left_in_run()?.min(most);
        let next = match self.equal {
            Some(number) => (number, count),
            None => (self.packed(self.taken), 1),
        };
        self.taken += next.1;
        Some(next)
    }

    /// Takes `count` numbers as places in a table, and adds what is there to `values`.
    pub(super) fn look_up<T: Copy + Default>(
        &mut self,
        count: usize,
        table: &[T],
        values: &mut Vec<T>,
    ) -> Option<()> {
        let start = values.len();
        values.resize(start + count, T::default());
        let mut rest = &mut values[start..];
        while !rest.is_empty() {
            let own;
            let len = self.left_in_run()?.min(rest.len());
            (own, rest) = rest.split_at_mut(len);
            match self.equal {
                Some(place) => own.fill(*table.get(place as usize)?),
                None => self.unpack(table, own)?,
            }
            self.taken += own.len();
        }
        Some(())
    }

    /// Takes up to `most` single bits, and stops before a zero once `zeros` has `enough`. It gains
    /// the place of each zero, counted from `first`. Gives how many bits were taken.
    pub(super) fn find_zeros(
        &mut self,
        most: usize,
        first: usize,
        zeros: &mut Vec<usize>,
        enough: usize,
    ) -> Option<usize> {
        let mut done = 0;
        while done < most {
            let (mut count, place) = (self.left_in_run()?.min(most - done), first + done);
            match self.equal {
                Some(0) => {
                    count = count.min(enough - zeros.len());
                    zeros.extend(place..place + count);
                }
                Some(1) => {}
                Some(_) => return None,
                None => {
                    // A word that begins within a byte is sure to have this many bits.
                    count = count.min(56);
                    let mut found = !self.word(self.taken) & ((1 << count) - 1);
                    while found != 0 && zeros.len() < enough {
                        zeros.push(place + found.trailing_zeros() as usize);
                        found &= found - 1;
                    }
                    count = count.min(found.trailing_zeros() as usize);
                }
            }
            if count == 0 {
                break;
            }
            self.taken += count;
            done += count;
        }
        Some(done)
    }

    /// Goes on to the next run if this one is used up.
    #[inline]
    fn left_in_run(&mut self) -> Option<usize> {
        while self.taken == self.len {
            self.begin_run()?;
        }
        Some(self.len - self.taken)
    }

    fn begin_run(&mut self) -> Option<()> {
        if self.equal.is_none() {
            self.bytes.advance((self.len * self.bits).div_ceil(8));
        }
        (self.equal, self.len, self.taken) = (Some(0), 0, 0);
        let last = (self.bytes.iter().take(5)).position(|byte| byte & 0x80 == 0)?;
        let groups = self.bytes[..=last].iter().rev();
        let header = groups.fold(0, |high, byte| high << 7 | usize::from(byte & 0x7f));
        self.bytes.advance(last + 1);
        if header & 1 == 0 {
            let number = self.bytes.try_get_uint_le(self.bits.div_ceil(8)).ok()?;
            (self.equal, self.len) = (Some(number.try_into().ok()?), header >> 1);
        } else {
            // Some writers leave out the padding of the last run.
            let present = (self.bytes.len() * 8).checked_div(self.bits);
            let len = (header >> 1).checked_mul(8)?;
            (self.equal, self.len) = (None, len.min(present.unwrap_or(len)));
        }
        Some(())
    }

    fn unpack<T: Copy>(&self, table: &[T], values: &mut [T]) -> Option<()> {
        let one_by_one = |first: usize, values: &mut [T]| {
            for (value, place) in values.iter_mut().zip(first..) {
                *value = *table.get(self.packed(place) as usize)?;
            }
            Some(())
        };
        // Each eight numbers begin on a byte.
        let first = self
            .taken
            .next_multiple_of(8)
            .min(self.taken + values.len());
        let (head, rest) = values.split_at_mut(first - self.taken);
        one_by_one(self.taken, head)?;
        let (groups, bytes) = (rest.as_chunks_mut().0, &self.bytes[first / 8 * self.bits..]);
        macro_rules! by_width {
            ($($bits:literal)*) => {
                match self.bits {
                    $($bits => in_groups::<$bits, T>(bytes, table, groups)?,)*
                    _ => 0,
                }
            };
        }
        let done = by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
        one_by_one(first + done, &mut rest[done..])
    }

    #[expect(clippy::cast_possible_truncation, reason = "at most 32 bits are kept")]
    fn packed(&self, place: usize) -> u32 {
        (self.word(place * self.bits) & ((1 << self.bits) - 1)) as u32
    }

    /// The bits of a packed run from this one on.
    #[inline]
    fn word(&self, bit: usize) -> u64 {
        let rest = &self.bytes[bit / 8..];
        let word = match rest.first_chunk() {
            Some(bytes) => u64::from_le_bytes(*bytes),
            None => (rest.iter().rev()).fold(0, |high, &byte| high << 8 | u64::from(byte)),
        };
        word >> (bit % 8)
    }
}

/// Looks up eight numbers at a time, and gives how many that were. With a constant width, each
/// costs a shift and a mask.
fn in_groups<const BITS: usize, T: Copy>(
    bytes: &[u8],
    table: &[T],
    groups: &mut [[T; 8]],
) -> Option<usize> {
    for (packed, values) in bytes.as_chunks::<BITS>().0.iter().zip(&mut *groups) {
        let mut word = [0; 16];
        word[..BITS].copy_from_slice(packed);
        for (place, value) in values.iter_mut().enumerate() {
            let number = (u128::from_le_bytes(word) >> (place * BITS)) as usize;
            *value = *table.get(number & ((1 << BITS) - 1))?;
        }
    }
    Some(groups.len() * 8)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs of both kinds with so many bits, written bit by bit, and the numbers in them.
    fn random_runs(rng: &mut fastrand::Rng, bits: u32, below: u32) -> (Runs, Vec<u32>) {
        let (mut bytes, mut numbers) = (Vec::new(), Vec::new());
        for _ in 0..20 {
            let len = rng.u8(0..12);
            if rng.bool() {
                let number = rng.u32(..below);
                bytes.push(len << 1);
                bytes.extend(&number.to_le_bytes()[..bits.div_ceil(8) as usize]);
                numbers.extend(vec![number; len.into()]);
            } else {
                let own: Vec<_> = (0..len * 8).map(|_| rng.u32(..below)).collect();
                let bits_of = |number| (0..bits).map(move |bit| number >> bit & 1 == 1);
                let all: Vec<_> = own.iter().copied().flat_map(bits_of).collect();
                let byte = |bits: &[bool]| bits.iter().rfold(0, |high, &b| high << 1 | u8::from(b));
                bytes.push(len << 1 | 1);
                bytes.extend(all.chunks(8).map(byte));
                numbers.extend(own);
            }
        }
        (Runs::new(bytes.into(), bits).unwrap(), numbers)
    }

    #[test]
    fn numbers_of_every_width_are_looked_up_in_steps_of_any_size() {
        let mut rng = fastrand::Rng::with_seed(1);
        let table: Vec<u32> = (0..1 << 18).collect();
        for bits in 0..=32 {
            let (mut runs, numbers) = random_runs(&mut rng, bits, 1 << bits.min(18));
            let mut found = Vec::new();
            while found.len() < numbers.len() {
                let step = rng.usize(..40).min(numbers.len() - found.len());
                runs.look_up(step, &table, &mut found).unwrap();
            }
            assert_eq!(found, numbers, "{bits} bits");
            assert_eq!(runs.look_up(1, &table, &mut found), None);
        }
    }

    #[test]
    fn the_search_for_zeros_stops_before_one_too_many() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..50 {
            let (mut runs, numbers) = random_runs(&mut rng, 1, 2);
            let (mut done, mut zeros) = (0, Vec::new());
            while done < numbers.len() {
                let (left, enough) = (numbers.len() - done, zeros.len() + rng.usize(1..50));
                done += runs.find_zeros(left, done, &mut zeros, enough).unwrap();
                assert!(done == numbers.len() || (numbers[done], zeros.len()) == (0, enough));
            }
            let expected = (0..numbers.len()).filter(|&place| numbers[place] == 0);
            assert_eq!(zeros, expected.collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_place_outside_the_table_is_refused() {
        // The format's own example: 0 to 7 in three bits each.
        let runs = || Runs::new(vec![3, 0x88, 0xc6, 0xfa].into(), 3).unwrap();
        let mut found = Vec::new();
        assert_eq!(runs().look_up(8, b"abcdefgh", &mut found), Some(()));
        assert_eq!(found, b"abcdefgh");
        assert_eq!(runs().look_up(8, b"abcdefg", &mut found), None);
    }

    #[test]
    fn noise_gives_as_many_numbers_as_were_asked_for_or_none() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let noise: Vec<_> = (0..rng.usize(..40)).map(|_| rng.u8(..)).collect();
            let mut runs = Runs::new(noise.into(), rng.u32(..=32)).unwrap();
            let mut found = Vec::new();
            if runs.look_up(100, &[0_u8; 256], &mut found).is_some() {
                assert_eq!(found.len(), 100);
            }
        }
    }
}
