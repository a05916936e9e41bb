//! An output that is made from a spool, and gets its name only when it is whole.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use sonic_client::BoxError;

use super::apart::real;
use super::files::Files;
use crate::error::{FileError, Obstacle, cannot_write};
use crate::outcome::Stop;
use crate::resume::{Fingerprint, State};

pub(super) struct Draft {
    /// Where a link at the output's name leads.
    pub(super) out: PathBuf,
    path: PathBuf,
    spool: PathBuf,
    pub(super) is_published: bool,
}

impl Draft {
    pub(super) fn new(files: &Files, state: &State) -> Self {
        Self {
            out: real(&files.out),
            path: files.draft(),
            spool: files.growing(),
            is_published: state.published.is_some(),
        }
    }

    /// Fails if it is too late for more rows.
    pub(super) fn require_open(&self) -> Result<(), Stop> {
        if self.is_published {
            return Err(Obstacle::Complete.against_resuming(&self.out).into());
        }
        Ok(())
    }

    /// Has `write` make the file, unless an earlier run did. The state learns of the file before
    /// that gets its name.
    pub(super) fn publish(
        &self,
        state: Option<&mut State>,
        write: impl FnOnce(&Path, &State) -> Result<(), BoxError>,
    ) -> Result<(), FileError> {
        let Some(state) = state else {
            return Ok(());
        };
        if !self.is_published {
            let published = write(&self.path, state).and_then(|()| self.rename(state));
            let published = published.inspect_err(|_| _ = fs::remove_file(&self.path));
            published.map_err(cannot_write(&self.out))?;
        }
        state.leave_to_output();
        // The spool has served its purpose, and a later run would remove it.
        _ = fs::remove_file(&self.spool);
        Ok(())
    }

    fn rename(&self, state: &mut State) -> Result<(), BoxError> {
        (File::options().append(true).open(&self.path)?).sync_data()?;
        state.published = Some(Fingerprint::of_file(&self.path)?);
        state.save()?;
        Ok(fs::rename(&self.path, &self.out)?)
    }
}
