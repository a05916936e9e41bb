//! The compression of messages.

use std::io::{self, Read};

use bytes::{Buf, Bytes};
use flate2::bufread::{GzEncoder, MultiGzDecoder, ZlibDecoder, ZlibEncoder};
use http::HeaderValue;

use super::Chunks;
use crate::Compression;
use crate::buffer::{Buffer, BufferPool};
use crate::failure::Failure;

impl Compression {
    /// The name in headers.
    pub(super) fn encoding(self) -> Option<&'static str> {
        match self {
            Self::None => None,
            Self::Gzip => Some("gzip"),
            Self::Deflate => Some("deflate"),
        }
    }

    pub(super) fn named(encoding: &HeaderValue) -> Option<Self> {
        let mut known = [Self::Gzip, Self::Deflate].into_iter();
        let is_named = |name: &str| encoding.as_bytes().eq_ignore_ascii_case(name.as_bytes());
        known.find(|own| own.encoding().is_some_and(is_named))
    }

    /// Appends the compressed `message` to `out`.
    pub(super) fn compress(self, message: Chunks, out: &mut Buffer) {
        // Higher levels cost several times the CPU, and gain little on floats.
        let level = flate2::Compression::fast();
        let copied = match self {
            Self::None => io::copy(&mut message.reader(), out),
            Self::Gzip => io::copy(&mut GzEncoder::new(message.reader(), level), out),
            Self::Deflate => io::copy(&mut ZlibEncoder::new(message.reader(), level), out),
        };
        copied.expect("writing to memory cannot fail");
    }

    /// A reply that was compressed with `encoding`, which is `None` if that is not known here.
    pub(super) fn expand(
        encoding: Option<Self>,
        reply: &[u8],
        limit: usize,
        buffers: &BufferPool,
    ) -> Result<Bytes, Failure> {
        let compression = encoding.ok_or_else(|| {
            Failure::bad_reply("the reply is compressed, but not with gzip or deflate")
        })?;
        let mut message = buffers.buffer();
        compression
            .decompress(reply, (limit as u64).saturating_add(1), &mut message)
            .map_err(|error| {
                Failure::bad_reply(format!("the reply cannot be decompressed: {error}"))
            })?;
        if message.len() > limit {
            return Err(Failure::reply_too_large(
                format!("more than {limit}"),
                limit,
            ));
        }
        Ok(message.freeze())
    }

    /// Appends at most `limit` bytes of the decompressed `message` to `out`.
    fn decompress(self, message: &[u8], limit: u64, out: &mut Buffer) -> io::Result<u64> {
        match self {
            Self::None => io::copy(&mut Read::take(message, limit), out),
            Self::Gzip => io::copy(&mut MultiGzDecoder::new(message).take(limit), out),
            Self::Deflate => io::copy(&mut ZlibDecoder::new(message).take(limit), out),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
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
            compression.compress(message.finish(), &mut wire);
            (compression.decompress(wire.as_ref(), u64::MAX, &mut read)).unwrap();
            assert!(wire.len() < 9000);
            assert_eq!(read.as_ref(), pieces.concat());
        }
    }
}
