//! A file that only grows, and knows its own checksum.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use flate2::Crc;

use super::checksum;
use super::state::Prefix;

/// It is created when it is first written.
pub(super) struct Target {
    pub(super) path: PathBuf,
    file: Option<File>,
    bytes: u64,
    crc: Crc,
}

impl Target {
    /// `file` is that at `path`, if it is open already.
    pub(super) fn new(path: &Path, file: Option<File>) -> Self {
        Self {
            path: path.into(),
            file,
            bytes: 0,
            crc: Crc::new(),
        }
    }

    /// Checks that the file starts with `prefix`, which is what [`cut`](Self::cut) will keep.
    pub(super) fn continuing(mut self, prefix: Prefix) -> Result<Self, String> {
        self.count_up_to(prefix.bytes)?;
        if self.prefix() != prefix {
            return Err(format!(
                "{} has changed since the job wrote it",
                self.path.display()
            ));
        }
        Ok(self)
    }

    /// Counts what the file already has, as far as `bytes` from its start.
    pub(super) fn count_up_to(&mut self, bytes: u64) -> Result<(), String> {
        if bytes > self.bytes {
            self.bytes += (self.uncounted())
                .and_then(|rest| checksum::add(&mut self.crc, rest.take(bytes - self.bytes)))
                .map_err(|error| format!("cannot read {}: {error}", self.path.display()))?;
        }
        Ok(())
    }

    /// The file, from the end of the bytes that are counted.
    pub(super) fn uncounted(&self) -> io::Result<File> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.bytes))?;
        Ok(file)
    }

    /// Takes back whatever follows the bytes that are counted.
    pub(super) fn cut(&self) -> Result<(), String> {
        self.cut_to(self.bytes)
            .map_err(|error| self.failure(&error))
    }

    fn cut_to(&self, bytes: u64) -> io::Result<()> {
        if size(&self.path) > bytes {
            File::options()
                .write(true)
                .open(&self.path)?
                .set_len(bytes)?;
        }
        Ok(())
    }

    pub(super) fn prefix(&self) -> Prefix {
        Prefix {
            bytes: self.bytes,
            crc32: self.crc.sum(),
        }
    }

    /// Appends all of `bytes`, or after an error none.
    pub(super) fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            unopened => {
                unopened.insert(File::options().append(true).create(true).open(&self.path)?)
            }
        };
        let before = file.metadata()?.len();
        if let Err(error) = file.write_all(bytes) {
            // A full disk leaves half a line.
            _ = self.cut_to(before);
            return Err(error);
        }
        self.bytes += bytes.len() as u64;
        self.crc.update(bytes);
        Ok(())
    }

    /// Waits for the disk.
    pub(super) fn commit(&self) -> Result<Prefix, String> {
        match self.file.as_ref().map(File::sync_data) {
            // A device has nothing to sync.
            Some(Err(error)) if error.kind() != io::ErrorKind::InvalidInput => {
                Err(self.failure(&error))
            }
            _ => Ok(self.prefix()),
        }
    }

    /// Fails if this is a pipe whose reader leaves without the last bytes, which no write would show.
    pub(super) fn check_delivery(&self) -> Result<(), String> {
        match &self.file {
            Some(file) if is_abandoned(file) => {
                Err(self.failure(&io::ErrorKind::BrokenPipe.into()))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn failure(&self, error: &io::Error) -> String {
        format!("cannot write {}: {error}", self.path.display())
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
