//! How a file is recognised in a later run.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::time::UNIX_EPOCH;

use flate2::Crc;
use serde::{Deserialize, Serialize};

use super::checksum;

/// Files are known by their contents until they add up to this. Reading more of them twice would
/// delay the job, so the rest are known by their size and time, as `make` and `rsync` know them.
pub(super) const CHECKSUM_BUDGET: u64 = 256 << 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stamp {
    Contents {
        bytes: u64,
        crc32: u32,
    },
    Modified {
        bytes: u64,
        seconds: u64,
        nanoseconds: u32,
    },
}

impl Stamp {
    /// With `parts`, the rest of the file counts only by its size.
    pub(super) fn of(
        path: &Path,
        parts: Option<&[Range<u64>]>,
        budget: &mut u64,
    ) -> Result<Self, String> {
        let mut read = || {
            let mut file = File::open(path)?;
            let metadata = file.metadata()?;
            let (bytes, whole) = (metadata.len(), 0..metadata.len());
            let parts = parts.unwrap_or(std::slice::from_ref(&whole));
            let left = (parts.iter()).try_fold(*budget, |left, part| {
                left.checked_sub(part.end - part.start)
            });
            let Some(left) = left else {
                let age = metadata
                    .modified()?
                    .duration_since(UNIX_EPOCH)
                    .unwrap_or_default();
                let (seconds, nanoseconds) = (age.as_secs(), age.subsec_nanos());
                return Ok(Self::Modified {
                    bytes,
                    seconds,
                    nanoseconds,
                });
            };
            *budget = left;
            let mut crc = Crc::new();
            for part in parts {
                file.seek(SeekFrom::Start(part.start))?;
                checksum::add(&mut crc, (&file).take(part.end - part.start))?;
            }
            let crc32 = crc.sum();
            Ok(Self::Contents { bytes, crc32 })
        };
        read().map_err(|error: io::Error| format!("cannot read {}: {error}", path.display()))
    }
}
