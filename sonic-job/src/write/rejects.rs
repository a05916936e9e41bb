//! The rejects file, which other jobs may be appending to as well.
//!
//! A resumed job has to take back the lines that it wrote after its last checkpoint, and no others.
//! So lines wait in memory, and the state announces them before they are appended.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::state::{Prefix, State, with_suffix};
use super::target::{Target, size};

/// A line of the file.
#[derive(Serialize, Deserialize)]
pub(crate) struct Reject<'a> {
    pub(crate) file: Cow<'a, str>,
    pub(crate) line: u64,
    pub(crate) reason: Cow<'a, str>,
    /// As text, since it may not be JSON.
    pub(crate) event: Cow<'a, str>,
}

pub(super) struct Rejects {
    target: Target,
    pub(super) waiting: Vec<u8>,
}

impl Rejects {
    /// Keeps all that the file has.
    pub(super) fn appending(path: &Path) -> Self {
        Self {
            target: Target::new(path, None),
            waiting: Vec::new(),
        }
    }

    /// Checks that the file still has the lines that `state` counts.
    pub(super) fn continuing(path: &Path, state: &State) -> Result<Self, String> {
        let target = Target::new(path, None).continuing(state.done.rejects)?;
        Ok(Self {
            target,
            waiting: Vec::new(),
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.target.path
    }

    /// Where an output's rejects go by default.
    pub(super) fn beside(out: &Path) -> PathBuf {
        with_suffix(out, ".rejects.jsonl")
    }

    /// Cuts what follows the counted lines, if it is all from the job that left `earlier`.
    pub(super) fn take_back(&self, earlier: &State) -> Result<(), String> {
        self.cut_if(|rest| wrote(earlier, rest))
    }

    /// Empties the file for a job that replaces `out`, if the lines are those of that output.
    pub(super) fn start_again(&self, out: &Path) -> Result<(), String> {
        if self.path() == Self::beside(out) {
            return self.target.cut();
        }
        let replaced = State::load(out).ok().flatten();
        self.cut_if(|all| replaced.is_some_and(|state| state.done.rejects == Prefix::of(all)))
    }

    fn cut_if(&self, is_own: impl FnOnce(&[u8]) -> bool) -> Result<(), String> {
        if size(self.path()) <= self.target.prefix().bytes {
            return Ok(());
        }
        let (name, mut rest) = (self.path().display(), Vec::new());
        let read = self
            .target
            .uncounted()
            .and_then(|mut file| file.read_to_end(&mut rest));
        read.map_err(|error: io::Error| format!("cannot read {name}: {error}"))?;
        if is_own(&rest) {
            return self.target.cut();
        }
        tracing::warn!("{name} has lines that this job did not write, which stay in it");
        Ok(())
    }

    pub(super) fn append_waiting(&mut self) -> Result<(), String> {
        let appended = self.target.append(&self.waiting);
        appended.map_err(|error| self.target.failure(&error))?;
        self.waiting.clear();
        Ok(())
    }

    /// Appends the waiting lines behind any of other jobs, and waits for the disk.
    pub(super) fn commit(&mut self) -> Result<Prefix, String> {
        if !self.waiting.is_empty() {
            self.target.count_up_to(size(self.path()))?;
            self.append_waiting()?;
        }
        self.target.commit()
    }
}

fn wrote(state: &State, lines: &[u8]) -> bool {
    if let Some(announced) = state.announced_rejects {
        let is_torn = (lines.len() as u64) < announced.bytes && !lines.ends_with(b"\n");
        return is_torn || Prefix::of(lines) == announced;
    }
    // The first release announced nothing, so its lines are known by the inputs that they name.
    let is_own = |line: &[u8]| {
        let reject = serde_json::from_slice::<Reject<'_>>(line);
        reject.map_or(!line.ends_with(b"\n"), |reject| {
            state.job.has_input(&reject.file)
        })
    };
    state.is_of_first_release() && lines.split_inclusive(|&byte| byte == b'\n').all(is_own)
}
