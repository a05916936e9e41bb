//! Arrow IPC, as a file (Feather) or as a stream, one row an event.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::atomic::Ordering;

use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::ArrowError;
use flate2::Crc;

use super::batches::Batches;
use super::guard::guarded;
use crate::read::open::ByteStream;
use crate::read::{Result, Wanted};

pub(super) const FORMAT: &str = "Arrow data";

impl Batches {
    pub(crate) fn of_file(path: &Path, size: u64, wanted: &Wanted) -> Result<Self> {
        let open = |projection| FileReader::try_new_buffered(File::open(path)?, projection);
        let schema = guarded(FORMAT, || open(None))?.schema();
        Self::new(FORMAT, schema.fields(), wanted, |projection| {
            let (mut reader, mut done) = (guarded(FORMAT, || open(Some(projection)))?, 0);
            Ok(Box::new(move |_| {
                done += 1;
                let position = size / reader.num_batches().max(1) as u64 * done;
                Ok(reader.next().transpose()?.map(|batch| (batch, position)))
            }))
        })
    }

    pub(crate) fn of_stream(stream: ByteStream, wanted: &Wanted) -> Result<Self> {
        let (bytes_read, is_piped) = (stream.bytes_read, stream.is_piped);
        // The library takes the projection before it gives the schema, so that is read twice.
        let mut first = Watched::new(BufReader::new(stream.reader), Some(Vec::new()));
        let schema = guarded(FORMAT, || StreamReader::try_new(&mut first, None))?.schema();
        Self::new(FORMAT, schema.fields(), wanted, |projection| {
            let again = Cursor::new(first.copy.unwrap_or_default()).chain(first.reader);
            let again = Watched::new(again, None);
            let mut reader = guarded(FORMAT, || StreamReader::try_new(again, Some(projection)))?;
            Ok(Box::new(move |piped| {
                let Some(batch) = reader.next().transpose()? else {
                    return reader.get_mut().check_end().map(|()| None);
                };
                if is_piped {
                    piped.update(&reader.get_ref().crc.sum().to_le_bytes());
                }
                Ok(Some((batch, bytes_read.load(Ordering::Relaxed))))
            }))
        })
    }
}

/// Notes what the library reads from a stream.
struct Watched<R> {
    reader: R,
    copy: Option<Vec<u8>>,
    crc: Crc,
    has_ended: bool,
}

impl<R: Read> Watched<R> {
    fn new(reader: R, copy: Option<Vec<u8>>) -> Self {
        Self {
            reader,
            copy,
            crc: Crc::new(),
            has_ended: false,
        }
    }

    /// The library takes the end of the file for that of the stream, and ignores what follows that.
    fn check_end(&mut self) -> Result<(), ArrowError> {
        let problem = if self.has_ended {
            "the stream has no end marker, so its writer may have died"
        } else if self.read(&mut [0])? > 0 {
            "more follows the end of the stream; name each stream as a file of its own"
        } else {
            return Ok(());
        };
        Err(ArrowError::IpcError(problem.to_owned()))
    }
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.reader.read(buffer)?;
        self.has_ended |= len == 0 && !buffer.is_empty();
        self.crc.update(&buffer[..len]);
        if let Some(copy) = &mut self.copy {
            copy.extend_from_slice(&buffer[..len]);
        }
        Ok(len)
    }
}
