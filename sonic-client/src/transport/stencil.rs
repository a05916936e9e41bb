//! Recognises a message that differs from an earlier one only in its tensors' bytes.

use std::ops::Range;

/// A message with holes in it. Protobuf says where each field ends before it starts, so any message
/// that is the same outside the holes has the same fields in the same places.
pub(crate) struct Stencil {
    len: usize,
    /// What lies between the holes, by where it starts.
    between: Vec<(usize, Box<[u8]>)>,
    /// The holes, in the order in which they were given.
    pub(crate) holes: Vec<Range<usize>>,
}

impl Stencil {
    /// Gives `None` unless each of `contents` is a part of `message` itself.
    pub(crate) fn cut<'a>(
        message: &[u8],
        contents: impl Iterator<Item = &'a [u8]>,
    ) -> Option<Self> {
        let hole = |content: &[u8]| {
            let start = (content.as_ptr().addr()).checked_sub(message.as_ptr().addr())?;
            Some(start..start + content.len()).filter(|hole| hole.end <= message.len())
        };
        let holes: Vec<_> = contents.map(hole).collect::<Option<_>>()?;
        let mut in_order = holes.clone();
        in_order.sort_by_key(|hole| hole.start);
        in_order.push(message.len()..message.len());
        let (mut between, mut start) = (Vec::new(), 0);
        for hole in in_order {
            between.push((start, message.get(start..hole.start)?.into()));
            start = hole.end;
        }
        Some(Self {
            len: message.len(),
            between,
            holes,
        })
    }

    pub(crate) fn fits(&self, message: &[u8]) -> bool {
        let is_there = |(start, bytes): &(usize, Box<[u8]>)| message[*start..].starts_with(bytes);
        message.len() == self.len && self.between.iter().all(is_there)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_to_any_byte_outside_the_holes_is_noticed() {
        let message = *b"ab--c---d";
        let stencil = Stencil::cut(&message, [&message[5..8], &message[2..4]].into_iter()).unwrap();
        assert_eq!(stencil.holes, [5..8, 2..4]);
        for (index, &byte) in message.iter().enumerate() {
            let mut changed = message;
            changed[index] = 0;
            assert_eq!(stencil.fits(&changed), byte == b'-');
        }
        assert!(!stencil.fits(b"ab--c---de") && !stencil.fits(b"ab"));
        assert!(Stencil::cut(&message[..4], [&message[3..5]].into_iter()).is_none());
    }
}
