//! The rejects file, which other jobs may be appending to as well.
//!
//! A resumed job has to take back the lines that it wrote after its last checkpoint, and no others.
//! So lines wait in memory, and the state announces them before they are appended.

use std::io::Read;
use std::path::Path;

use super::appender::{Appender, size};
use crate::beside;
use crate::error::{FileError, cannot_read, cannot_write};
use crate::outcome::Reject;
use crate::resume::{Fingerprint, State};

pub(super) struct Rejects {
    pub(super) file: Appender,
    pub(super) waiting: Vec<u8>,
}

impl Rejects {
    pub(super) fn new(path: &Path) -> Self {
        let (file, waiting) = (Appender::new(path), Vec::new());
        Self { file, waiting }
    }

    /// Cuts what follows the counted lines, if it is all from the job that left `earlier`.
    pub(super) fn take_back(&self, earlier: &State) -> Result<(), FileError> {
        self.cut_if(|rest| wrote(earlier, rest))
    }

    /// Empties the file for a job that replaces `out`, if the lines are those that `replaced` counts.
    pub(super) fn start_again(&self, out: &Path, replaced: Option<State>) -> Result<(), FileError> {
        if self.file.path == beside::rejects(out) {
            return self.file.cut();
        }
        self.cut_if(|all| replaced.is_some_and(|state| state.done.rejects == Fingerprint::of(all)))
    }

    fn cut_if(&self, is_own: impl FnOnce(&[u8]) -> bool) -> Result<(), FileError> {
        let (path, mut rest) = (&self.file.path, Vec::new());
        if size(path) <= self.file.counted.bytes {
            return Ok(());
        }
        let read = (self.file.uncounted()).and_then(|mut file| file.read_to_end(&mut rest));
        read.map_err(cannot_read(path))?;
        if is_own(&rest) {
            return self.file.cut();
        }
        let name = path.display();
        tracing::warn!("{name} has lines that this job did not write, which stay in it");
        Ok(())
    }

    pub(super) fn append_waiting(&mut self) -> Result<(), FileError> {
        (self.file.append(&self.waiting)).map_err(cannot_write(&self.file.path))?;
        self.waiting.clear();
        Ok(())
    }

    /// Appends the waiting lines behind any of other jobs, and waits for the disk.
    pub(super) fn commit(&mut self) -> Result<Fingerprint, FileError> {
        if !self.waiting.is_empty() {
            self.file.count_up_to(size(&self.file.path))?;
            self.append_waiting()?;
        }
        self.file.commit()
    }
}

fn wrote(state: &State, lines: &[u8]) -> bool {
    if let Some(announced) = state.announced_rejects {
        let is_torn = (lines.len() as u64) < announced.bytes && !lines.ends_with(b"\n");
        return is_torn || Fingerprint::of(lines) == announced;
    }
    // The first release announced nothing, so its lines are known by the inputs that they name.
    let is_own = |line: &[u8]| match serde_json::from_slice::<Reject>(line) {
        Ok(reject) => state.job.has_input(&reject.file),
        Err(_) => !line.ends_with(b"\n"),
    };
    state.is_of_first_release() && lines.split_inclusive(|&byte| byte == b'\n').all(is_own)
}
