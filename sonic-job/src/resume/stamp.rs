//! How a file is recognised in a later run.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

/// Files are known by their contents until they add up to this. Reading more of them twice would
/// delay the job, so the rest are known by their size and time, as `make` and `rsync` know them.
pub(super) const CHECKSUM_BUDGET: u64 = 256 << 20;

const BUFFER_BYTES: usize = 128 << 10;

/// The length and the checksum of some bytes, such as the start of a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub(crate) bytes: u64,
    pub(super) crc32: u32,
}

impl Fingerprint {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        let (bytes, crc32) = (bytes.len() as u64, crc32fast::hash(bytes));
        Self { bytes, crc32 }
    }

    pub(crate) fn of_file(path: &Path) -> io::Result<Self> {
        Self::default().followed_by(File::open(path)?)
    }

    pub(crate) fn followed_by(mut self, more: impl Read) -> io::Result<Self> {
        io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, more), &mut self)?;
        Ok(self)
    }
}

impl Write for Fingerprint {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        let mut crc = crc32fast::Hasher::new_with_initial(self.crc32);
        crc.update(more);
        (self.bytes, self.crc32) = (self.bytes + more.len() as u64, crc.finalize());
        Ok(more.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stamp {
    Contents(Fingerprint),
    Modified {
        bytes: u64,
        seconds: u64,
        nanoseconds: u32,
    },
}

impl Stamp {
    /// Stamps a file. With `parts`, the rest of it counts only by its size.
    pub(super) fn of(
        path: &Path,
        parts: Option<&[Range<u64>]>,
        budget: &mut u64,
    ) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        let (bytes, whole) = (metadata.len(), 0..metadata.len());
        let parts = parts.unwrap_or(std::slice::from_ref(&whole));
        let spend = |left: u64, part: &Range<u64>| left.checked_sub(part.end - part.start);
        let Some(left) = parts.iter().try_fold(*budget, spend) else {
            let age = metadata.modified()?.duration_since(UNIX_EPOCH);
            let age = age.unwrap_or_default();
            return Ok(Self::Modified {
                bytes,
                seconds: age.as_secs(),
                nanoseconds: age.subsec_nanos(),
            });
        };
        *budget = left;
        let mut read = Fingerprint::default();
        for part in parts {
            file.seek(SeekFrom::Start(part.start))?;
            read = read.followed_by((&file).take(part.end - part.start))?;
        }
        Ok(Self::Contents(Fingerprint { bytes, ..read }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_that_is_continued_is_that_of_the_whole() {
        // The check value that the catalogues of CRCs give for CRC-32.
        let (bytes, crc32) = (9, 0xcbf4_3926);
        let continued = Fingerprint::of(b"1234").followed_by(&b"56789"[..]);
        assert_eq!(continued.unwrap(), Fingerprint { bytes, crc32 });
    }
}
