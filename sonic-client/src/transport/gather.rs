//! Joins the pieces in which a reply arrives.

use bytes::Bytes;

use crate::buffer::{Buffer, BufferPool};

/// A reply that arrives in one piece is not copied.
#[derive(Default)]
pub(super) struct Gathered {
    first: Bytes,
    joined: Option<Buffer>,
}

impl Gathered {
    pub(super) fn push(&mut self, piece: Bytes, buffers: &BufferPool) {
        if let Some(joined) = &mut self.joined {
            joined.extend_from_slice(&piece);
        } else if self.first.is_empty() {
            self.first = piece;
        } else if !piece.is_empty() {
            let joined = self.joined.insert(buffers.buffer());
            joined.extend_from_slice(&std::mem::take(&mut self.first));
            joined.extend_from_slice(&piece);
        }
    }

    pub(super) fn so_far(&self) -> &[u8] {
        self.joined.as_ref().map_or(&self.first, Buffer::as_ref)
    }

    pub(super) fn finish(self) -> Bytes {
        self.joined.map_or(self.first, Buffer::freeze)
    }
}
