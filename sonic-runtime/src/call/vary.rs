//! Makes each control a request that no server has seen.
//!
//! A response cache would answer a repeated request although the model is broken, and so get good
//! events rejected.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use parking_lot::Mutex;

use crate::Datatype;
use crate::pool::Session;

/// How many variations are tried before a control counts as one that cannot be new.
const ATTEMPTS: usize = 32;

/// How many values one variation changes.
const CHANGES: usize = 4;

/// How many bits of a float may change, which moves an `f32` by under 0.05%.
const NUDGED_BITS: u16 = 0x0fff;

/// A cache forgets too, so a long job need not remember every control.
const MOST_REMEMBERED: usize = 1 << 18;

/// The elements of one input, over all entries.
#[derive(Hash)]
pub(super) enum Values {
    Numbers(Datatype, Vec<u8>),
    Strings(Vec<Vec<u8>>),
}

impl Values {
    /// The bytes of one of so many `entries`.
    pub(super) fn entry(&self, index: usize, entries: usize) -> Vec<u8> {
        fn share<T>(all: &[T], index: usize, entries: usize) -> &[T] {
            let len = all.len() / entries;
            &all[index * len..][..len]
        }
        match self {
            Self::Numbers(_, bytes) => share(bytes, index, entries).to_vec(),
            Self::Strings(strings) => {
                let mut encoded = Vec::new();
                for string in share(strings, index, entries) {
                    let len = u32::try_from(string.len()).expect("an entry is within 2 GiB");
                    encoded.extend(len.to_le_bytes().iter().chain(string));
                }
                encoded
            }
        }
    }

    /// Where its finite floats start, each with whether it is a whole number.
    fn floats(&self) -> Vec<(usize, bool)> {
        let (width, numbers): (_, Vec<f64>) = match self {
            Self::Numbers(Datatype::Fp32, bytes) => {
                let floats = bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes);
                (size_of::<f32>(), floats.map(f64::from).collect())
            }
            Self::Numbers(Datatype::Fp64, bytes) => {
                let floats = bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes);
                (size_of::<f64>(), floats.collect())
            }
            _ => return Vec::new(),
        };
        let finite = (0..)
            .step_by(width)
            .zip(numbers)
            .filter(|(_, number)| number.is_finite());
        finite
            .map(|(start, number)| (start, number.fract() == 0.0))
            .collect()
    }

    /// Changes the last bits of the float that starts there.
    fn nudge(&mut self, start: usize) {
        if let Self::Numbers(_, bytes) = self {
            let [low, high] = (fastrand::u16(..) & NUDGED_BITS).to_le_bytes();
            bytes[start] ^= low;
            bytes[start + 1] ^= high;
        }
    }

    /// Swaps two numbers, or adds a blank to a string.
    fn stir(&mut self) {
        match self {
            Self::Numbers(datatype, bytes) if !bytes.is_empty() => {
                let width = datatype.size().unwrap_or(1);
                let [a, b] = [(); 2].map(|()| width * fastrand::usize(..bytes.len() / width));
                (0..width).for_each(|byte| bytes.swap(a + byte, b + byte));
            }
            Self::Numbers(..) => {}
            Self::Strings(strings) => {
                if let Some(string) = fastrand::choice(strings) {
                    string.extend(fastrand::choice(*b" \t\n"));
                }
            }
        }
    }
}

/// Hashes of the controls that have been sent, and of the values that they were made from.
#[derive(Default)]
pub(super) struct Seen {
    hashes: Mutex<HashSet<u64>>,
    hasher: RandomState,
}

impl Seen {
    /// Changes `inputs` as little as it can. Gives `false` if a cache could still answer them.
    pub(super) fn make_new(&self, inputs: &mut [Option<Values>], session: &Session) -> bool {
        // A converter would round a small change away.
        let plain = (session.plan.inputs.iter()).filter(|own| own.codec.converter().is_none());
        let mut floats = Vec::new();
        for input in plain.map(|tensor| tensor.index) {
            let own = inputs[input].iter().flat_map(Values::floats);
            floats.extend(own.map(|(start, is_whole)| (input, start, is_whole)));
        }
        // A whole number may stand for a category or a flag, which the model could check.
        if floats.iter().any(|&(.., is_whole)| !is_whole) {
            floats.retain(|&(.., is_whole)| !is_whole);
        }
        if floats.is_empty() && !session.scheduling.caches {
            return true;
        }

        self.is_new(inputs);
        for _ in 0..ATTEMPTS {
            for _ in 0..CHANGES {
                match fastrand::choice(&floats) {
                    Some(&(input, start, _)) => {
                        inputs[input]
                            .iter_mut()
                            .for_each(|values| values.nudge(start));
                    }
                    None => inputs.iter_mut().flatten().for_each(Values::stir),
                }
            }
            if self.is_new(inputs) {
                return true;
            }
        }
        !session.scheduling.caches
    }

    fn is_new(&self, inputs: &[Option<Values>]) -> bool {
        let hash = self.hasher.hash_one(inputs);
        let mut hashes = self.hashes.lock();
        if hashes.len() >= MOST_REMEMBERED {
            hashes.clear();
        }
        hashes.insert(hash)
    }
}
