//! The compression of messages.

use std::io::{self, Read};

use bytes::Buf;
use flate2::bufread::{GzDecoder, GzEncoder, ZlibDecoder, ZlibEncoder};

use super::Chunks;
use crate::Compression;
use crate::buffer::Buffer;

impl Compression {
    /// The name in headers.
    pub(super) fn encoding(self) -> Option<&'static str> {
        match self {
            Self::None => None,
            Self::Gzip => Some("gzip"),
            Self::Deflate => Some("deflate"),
        }
    }

    /// Appends the compressed `message` to `out`.
    pub(super) fn compress(self, message: Chunks, out: &mut Buffer) -> io::Result<u64> {
        // Higher levels cost several times the CPU, and gain little on floats.
        let level = flate2::Compression::fast();
        match self {
            Self::None => io::copy(&mut message.reader(), out),
            Self::Gzip => io::copy(&mut GzEncoder::new(message.reader(), level), out),
            Self::Deflate => io::copy(&mut ZlibEncoder::new(message.reader(), level), out),
        }
    }

    /// Appends at most `limit` bytes of the decompressed `message` to `out`.
    pub(super) fn decompress(
        self,
        message: &[u8],
        limit: u64,
        out: &mut Buffer,
    ) -> io::Result<u64> {
        match self {
            Self::None => io::copy(&mut Read::take(message, limit), out),
            Self::Gzip => io::copy(&mut GzDecoder::new(message).take(limit), out),
            Self::Deflate => io::copy(&mut ZlibDecoder::new(message).take(limit), out),
        }
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;
    use crate::buffer::BufferPool;
    use crate::transport::ChunksBuilder;

    #[test]
    fn a_message_of_several_pieces_is_compressed_whole() {
        let pieces = [3, 90_000, 7].map(|len| (0..=250).cycle().take(len).collect::<Bytes>());
        let pool = BufferPool::default();
        for compression in [Compression::Gzip, Compression::Deflate] {
            let mut message = ChunksBuilder::new(pool.buffer());
            for piece in &pieces {
                message.push(piece);
            }
            let (mut wire, mut read) = (pool.buffer(), pool.buffer());
            compression.compress(message.finish(), &mut wire).unwrap();
            (compression.decompress(wire.as_ref(), u64::MAX, &mut read)).unwrap();
            assert!(wire.len() < 9000);
            assert_eq!(read.as_ref(), pieces.concat());
        }
    }
}
