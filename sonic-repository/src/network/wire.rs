//! Walks the protobuf messages in a file, and seeks past whatever is not asked for.
//!
//! prost wants a whole message in memory, and a network's can be gigabytes. `rten-onnx` can skip, but
//! trusts the lengths in a file, and does not notice one that is cut short.

use std::fs::File;
use std::io::{self, BufReader, Read};

/// The most bytes that are read into memory from one file. Names and shapes take far fewer.
const MAX_KEPT_BYTES: u64 = 32 << 20;

/// The most bytes of one name or type, which grow twentyfold at worst as they are decoded.
const MAX_VALUE_BYTES: usize = 1 << 20;

/// What a value that is kept counts for beyond its bytes, so that empty ones are limited too.
const OVERHEAD: u64 = 64;

/// [`MAX_KEPT_BYTES`] and [`MAX_VALUE_BYTES`], for a message.
pub(super) const LIMITS: &str = "32 MiB in all, and 1 MiB for one tensor";

pub(super) type Result<T = ()> = std::result::Result<T, Flaw>;

pub(super) enum Flaw {
    Io(io::Error),
    /// A field runs past the end of the file.
    CutShort,
    /// What comes before this offset is not protobuf, or not what the field should hold.
    Malformed(u64),
    /// More than [`MAX_KEPT_BYTES`] or [`MAX_VALUE_BYTES`] were asked for.
    TooMuch,
}

impl From<io::Error> for Flaw {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::CutShort,
            _ => Self::Io(error),
        }
    }
}

/// A field's value. Values of fixed width are passed over.
#[derive(Clone, Copy)]
pub(super) enum Value {
    Number(u64),
    /// A string or a message, which starts at the reader's position and ends at this offset.
    Until(u64),
}

pub(super) struct Reader {
    file: BufReader<File>,
    length: u64,
    position: u64,
    kept: u64,
}

impl Reader {
    pub(super) fn new(file: File, length: u64) -> Self {
        Self {
            file: BufReader::new(file),
            length,
            position: 0,
            kept: 0,
        }
    }

    /// Visits each field up to the offset `end`, with its number. `visit` may leave a value unread.
    pub(super) fn fields(
        &mut self,
        end: u64,
        mut visit: impl FnMut(&mut Self, u64, Value) -> Result,
    ) -> Result {
        while self.position < end {
            let key = self.varint()?;
            let (number, wire_type) = (key >> 3, key & 7);
            let (whole, length) = match (number, wire_type) {
                (1.., 0) => (Some(self.varint()?), 0),
                (1.., 1) => (None, 8),
                (1.., 2) => (None, self.varint()?),
                (1.., 5) => (None, 4),
                _ => return Err(self.malformed()),
            };
            let next = self.position.saturating_add(length);
            if next > end && end == self.length {
                return Err(Flaw::CutShort);
            } else if next > end {
                return Err(self.malformed());
            }
            let value = whole.map(Value::Number);
            if let Some(value) = value.or((wire_type == 2).then_some(Value::Until(next))) {
                visit(self, number, value)?;
            }
            self.file
                .seek_relative((next - self.position).cast_signed())?;
            self.position = next;
        }
        Ok(())
    }

    /// Decodes the message that ends at `end`.
    pub(super) fn message<M: prost::Message + Default>(&mut self, end: u64) -> Result<M> {
        M::decode(&*self.bytes(end)?).map_err(|_| self.malformed())
    }

    pub(super) fn text(&mut self, end: u64) -> Result<String> {
        String::from_utf8(self.bytes(end)?).map_err(|_| self.malformed())
    }

    pub(super) fn malformed(&self) -> Flaw {
        Flaw::Malformed(self.position)
    }

    fn bytes(&mut self, end: u64) -> Result<Vec<u8>> {
        let length = end - self.position;
        self.kept += length + OVERHEAD;
        let size = usize::try_from(length).unwrap_or(usize::MAX);
        if size > MAX_VALUE_BYTES || self.kept > MAX_KEPT_BYTES {
            return Err(Flaw::TooMuch);
        }
        let mut bytes = vec![0; size];
        self.file.read_exact(&mut bytes)?;
        self.position = end;
        Ok(bytes)
    }

    fn varint(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let mut byte = [0];
            self.file.read_exact(&mut byte)?;
            self.position += 1;
            number |= u64::from(byte[0] & 0x7f) << shift;
            if byte[0] & 0x80 == 0 {
                return Ok(number);
            }
        }
        Err(self.malformed())
    }
}
