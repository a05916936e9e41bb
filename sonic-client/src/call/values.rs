//! The values of a control while it is being made, and the ways to change them a little.

use crate::Datatype;

/// How many bits of a float may change, which moves an `f32` by under 0.05%.
const NUDGED_BITS: u16 = 0x0fff;

/// The inputs in the order of the signature, with `None` for an input that is left out.
pub(super) type Inputs = Vec<Option<Values>>;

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

    /// Where the finite floats start, each with whether it is a whole number.
    pub(super) fn floats(&self) -> Vec<(usize, bool)> {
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
        let finite = (numbers.iter().enumerate()).filter(|(_, number)| number.is_finite());
        let floats = finite.map(|(index, number)| (index * width, number.fract() == 0.0));
        floats.collect()
    }

    /// Changes the last bits of the float that starts there.
    pub(super) fn nudge(&mut self, start: usize) {
        if let Self::Numbers(_, bytes) = self {
            let [low, high] = (fastrand::u16(..) & NUDGED_BITS).to_le_bytes();
            bytes[start] ^= low;
            bytes[start + 1] ^= high;
        }
    }

    /// The bytes of the element at `index`, if there is one.
    fn element(&self, index: usize) -> Option<&[u8]> {
        match self {
            Self::Numbers(datatype, bytes) => bytes.chunks(datatype.size()?).nth(index),
            Self::Strings(strings) => strings.get(index).map(Vec::as_slice),
        }
    }

    /// The elements that differ from those of `other`, which has the same shape.
    pub(super) fn differences(&self, other: &Self) -> impl Iterator<Item = usize> {
        let all = (0..).take_while(|&index| self.element(index).is_some());
        all.filter(|&index| self.element(index) != other.element(index))
    }

    /// Swaps one element with that of `other`, which has the same shape.
    pub(super) fn exchange(&mut self, other: &mut Self, index: usize) {
        match (self, other) {
            (Self::Numbers(datatype, own), Self::Numbers(_, other)) => {
                let width = datatype.size().unwrap_or(1);
                own[index * width..][..width].swap_with_slice(&mut other[index * width..][..width]);
            }
            (Self::Strings(own), Self::Strings(other)) => {
                std::mem::swap(&mut own[index], &mut other[index]);
            }
            _ => {}
        }
    }

    /// Swaps two numbers, or adds a blank to a string.
    pub(super) fn stir(&mut self) {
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
