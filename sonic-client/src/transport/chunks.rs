//! A message made of shared pieces, which is sent with one vectored write.

use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, BufMut, Bytes, BytesMut};

use crate::buffer::Buffer;

/// Below this size, a copy costs less than another piece.
const SMALLEST_SHARED: usize = 2048;

#[derive(Clone, Debug, Default)]
pub(crate) struct Chunks {
    /// No piece is empty.
    pieces: VecDeque<Bytes>,
    remaining: usize,
}

impl Chunks {
    fn push(&mut self, piece: Bytes) {
        if !piece.is_empty() {
            self.remaining += piece.len();
            self.pieces.push_back(piece);
        }
    }
}

impl From<Bytes> for Chunks {
    fn from(whole: Bytes) -> Self {
        let mut chunks = Self::default();
        chunks.push(whole);
        chunks
    }
}

impl Buf for Chunks {
    fn remaining(&self) -> usize {
        self.remaining
    }

    fn chunk(&self) -> &[u8] {
        self.pieces.front().map_or(&[], |piece| piece)
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        for (slice, piece) in slices.iter_mut().zip(&self.pieces) {
            *slice = IoSlice::new(piece);
        }
        slices.len().min(self.pieces.len())
    }

    fn copy_to_bytes(&mut self, len: usize) -> Bytes {
        let shared = self.pieces.front().filter(|front| len <= front.len());
        let Some(bytes) = shared.map(|front| front.slice(..len)) else {
            let mut copy = BytesMut::with_capacity(len);
            copy.put(self.take(len));
            return copy.freeze();
        };
        self.advance(len);
        bytes
    }

    fn advance(&mut self, mut count: usize) {
        self.remaining -= count;
        while let Some(front) = self.pieces.front_mut() {
            if count < front.len() {
                return front.advance(count);
            }
            count -= front.len();
            self.pieces.pop_front();
        }
    }
}

/// Gathers small pieces in one buffer, and shares large ones where they are.
pub(crate) struct ChunksBuilder {
    copied: Buffer,
    /// Each shared piece, with the length that `copied` had when it was added.
    shared: Vec<(usize, Bytes)>,
}

impl ChunksBuilder {
    pub(crate) fn new(scratch: Buffer) -> Self {
        Self {
            copied: scratch,
            shared: Vec::new(),
        }
    }

    /// Appends `count` bytes, all of which the caller must overwrite.
    pub(crate) fn grow(&mut self, count: usize) -> &mut [u8] {
        self.copied.grow(count)
    }

    pub(crate) fn push(&mut self, piece: &Bytes) {
        if piece.len() < SMALLEST_SHARED {
            self.copied.extend_from_slice(piece);
        } else {
            self.shared.push((self.copied.len(), piece.clone()));
        }
    }

    pub(crate) fn finish(self) -> Chunks {
        let copied = self.copied.freeze();
        let mut chunks = Chunks::default();
        chunks.pieces.reserve(2 * self.shared.len() + 1);
        let mut start = 0;
        for (end, piece) in self.shared {
            chunks.push(copied.slice(start..end));
            chunks.push(piece);
            start = end;
        }
        chunks.push(copied.slice(start..));
        chunks
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::buffer::BufferPool;

    #[test]
    fn large_pieces_are_shared_and_all_keep_their_order() {
        let pieces =
            [3, 0, 5000, 4000, 7, 9].map(|len| (0..=250).cycle().take(len).collect::<Bytes>());
        let mut builder = ChunksBuilder::new(BufferPool::default().buffer());
        for piece in &pieces {
            builder.push(piece);
        }
        let chunks = builder.finish();
        assert_eq!(chunks.pieces.len(), 4);
        assert_eq!(chunks.pieces[1].as_ptr(), pieces[2].as_ptr());
        let mut rest = chunks.clone();
        rest.advance(3);
        assert_eq!(rest.copy_to_bytes(5000).as_ptr(), pieces[2].as_ptr());
        assert_eq!(rest.copy_to_bytes(4001), pieces.concat()[5003..9004]);

        for skipped in [0, 2, 3, 5003, 9010, 9019] {
            let mut rest = chunks.clone();
            rest.advance(skipped);
            assert_eq!(
                rest.copy_to_bytes(rest.remaining()),
                pieces.concat()[skipped..]
            );
        }
    }
}
