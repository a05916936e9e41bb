//! A file that only grows, and knows its own checksum.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::error::{FileError, cannot_read, cannot_write};
use crate::resume::Fingerprint;

pub(super) struct Appender {
    pub(super) path: PathBuf,
    /// The file is created when it is first needed.
    file: Option<File>,
    /// The start of the file, as far as it has been checked or written.
    pub(super) counted: Fingerprint,
}

impl Appender {
    pub(super) fn new(path: &Path) -> Self {
        Self {
            path: path.into(),
            file: None,
            counted: Fingerprint::default(),
        }
    }

    pub(super) fn open(&mut self) -> io::Result<&File> {
        let file = match self.file.take() {
            Some(file) => file,
            None => File::options().append(true).create(true).open(&self.path)?,
        };
        Ok(self.file.insert(file))
    }

    /// Checks that the file begins with `start`, which is what [`cut`](Self::cut) will keep.
    pub(super) fn check_start(&mut self, start: Fingerprint) -> Result<(), FileError> {
        self.count_up_to(start.bytes)?;
        if self.counted != start {
            return Err(FileError::Changed(self.path.clone()));
        }
        Ok(())
    }

    /// Counts what the file already has, as far as `bytes` from its start.
    pub(super) fn count_up_to(&mut self, bytes: u64) -> Result<(), FileError> {
        if let more @ 1.. = bytes.saturating_sub(self.counted.bytes) {
            self.counted = (self.uncounted())
                .and_then(|rest| self.counted.followed_by(rest.take(more)))
                .map_err(cannot_read(&self.path))?;
        }
        Ok(())
    }

    /// The file, from the end of the bytes that are counted.
    pub(super) fn uncounted(&self) -> io::Result<File> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.counted.bytes))?;
        Ok(file)
    }

    /// Takes back whatever follows the bytes that are counted.
    pub(super) fn cut(&self) -> Result<(), FileError> {
        (self.cut_to(self.counted.bytes)).map_err(cannot_write(&self.path))
    }

    fn cut_to(&self, bytes: u64) -> io::Result<()> {
        if size(&self.path) > bytes {
            let file = File::options().write(true).open(&self.path)?;
            file.set_len(bytes)?;
        }
        Ok(())
    }

    /// Appends all of `bytes`, or after an error none.
    pub(super) fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if !bytes.is_empty() {
            let mut file = self.open()?;
            let before = file.metadata()?.len();
            // A full disk leaves half a line.
            (file.write_all(bytes)).inspect_err(|_| _ = self.cut_to(before))?;
            self.counted.write_all(bytes)?;
        }
        Ok(())
    }

    /// Waits for the disk.
    pub(super) fn commit(&self) -> Result<Fingerprint, FileError> {
        match self.file.as_ref().map(File::sync_data) {
            // A device has nothing to sync.
            Some(Err(error)) if error.kind() != io::ErrorKind::InvalidInput => {
                Err(cannot_write(&self.path)(error))
            }
            _ => Ok(self.counted),
        }
    }

    /// Fails if this is a pipe whose reader leaves without the last bytes, which no write would show.
    pub(super) fn check_delivery(&self) -> Result<(), FileError> {
        if self.file.as_ref().is_some_and(is_abandoned) {
            let broken = io::Error::from(io::ErrorKind::BrokenPipe);
            return Err(cannot_write(&self.path)(broken));
        }
        Ok(())
    }
}

/// The wait is short, since a reader may itself be waiting for the job to end.
#[cfg(target_os = "linux")]
fn is_abandoned(file: &File) -> bool {
    use std::os::unix::fs::FileTypeExt;

    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    const PAUSES: usize = 200;
    const PAUSE: Timespec = Timespec {
        tv_sec: 0,
        tv_nsec: 10_000_000,
    };

    let is_pipe = (file.metadata()).is_ok_and(|metadata| metadata.file_type().is_fifo());
    let has_unread = || is_pipe && rustix::io::ioctl_fionread(file).is_ok_and(|bytes| bytes > 0);
    let loses_reader = || poll(&mut [PollFd::new(file, PollFlags::ERR)], Some(&PAUSE)) == Ok(1);
    (0..PAUSES)
        .take_while(|_| has_unread())
        .any(|_| loses_reader())
        && has_unread()
}

#[cfg(not(target_os = "linux"))]
fn is_abandoned(_: &File) -> bool {
    false
}

/// 0 for what is not a plain file.
pub(super) fn size(path: &Path) -> u64 {
    let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file);
    metadata.map_or(0, |metadata| metadata.len())
}
