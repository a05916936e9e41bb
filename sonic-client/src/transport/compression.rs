//! gRPC's message compression.

use std::io::{self, Read, Write};

use flate2::{bufread, write};

use super::Chunks;
use crate::Compression;
use crate::buffer::Buffer;

impl Compression {
    /// The name in the `grpc-encoding` header.
    pub(super) fn encoding(self) -> Option<&'static str> {
        match self {
            Self::None => None,
            Self::Gzip => Some("gzip"),
            Self::Deflate => Some("deflate"),
        }
    }

    pub(super) fn from_encoding(name: &[u8]) -> Option<Self> {
        let named = |compression: &Self| compression.encoding().map(str::as_bytes) == Some(name);
        [Self::Gzip, Self::Deflate].into_iter().find(named)
    }

    /// Appends the compressed `message` to `out`.
    pub(super) fn compress(self, message: &Chunks, out: &mut Buffer) -> io::Result<()> {
        // Higher levels cost several times the CPU, and gain little on floats.
        let level = flate2::Compression::fast();
        let write_to =
            |out: &mut dyn Write| message.pieces().try_for_each(|piece| out.write_all(piece));
        match self {
            Self::None => write_to(out),
            Self::Gzip => {
                let mut encoder = write::GzEncoder::new(out, level);
                write_to(&mut encoder)?;
                encoder.try_finish()
            }
            Self::Deflate => {
                let mut encoder = write::ZlibEncoder::new(out, level);
                write_to(&mut encoder)?;
                encoder.try_finish()
            }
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
            Self::None => io::copy(&mut message.take(limit), out),
            Self::Gzip => io::copy(&mut bufread::GzDecoder::new(message).take(limit), out),
            Self::Deflate => io::copy(&mut bufread::ZlibDecoder::new(message).take(limit), out),
        }
    }
}
