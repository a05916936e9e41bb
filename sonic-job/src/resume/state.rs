//! The file beside `--out` that says how much of it is good. Later releases must still read it.
//!
//! The state is replaced in one step, and only once the bytes that it counts are on disk. So
//! whenever a job dies, the state describes a prefix of both files, and resuming cuts them to that.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[cfg(feature = "parquet")]
use super::embedded::read as embedded;
use super::examples::Examples;
use super::identity::JobIdentity;
use super::stamp::{Fingerprint, Stamp};
use crate::beside;
use crate::error::{FileError, cannot_read, cannot_write};
use crate::outcome::Tally;
use crate::read::BadFile;

/// A field that the first release lacked has a default, and so needs no new version.
const VERSION: u32 = 1;

/// The program that 0.1.1 recorded when it went on with an output of the first release.
const FIRST_RELEASE: Stamp = Stamp::Contents(Fingerprint { bytes: 0, crc32: 1 });

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct State {
    /// The output that the state describes.
    #[serde(skip)]
    pub(crate) out: PathBuf,
    /// Whether the state is in the footer of that output, and so needs no file of its own.
    #[serde(skip)]
    pub(crate) is_embedded: bool,
    version: u32,
    pub(crate) job: JobIdentity,
    /// The file that rejects go to.
    pub(crate) rejects_path: Option<String>,
    pub(crate) done: Checkpoint,
    /// The inputs that were skipped before the checkpoint, whole or from some event on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) bad_files: Vec<BadFile>,
    /// The lines that are being appended to the rejects, beyond those that `done` counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) announced_rejects: Option<Fingerprint>,
    /// `None` from 0.1.0 and 0.1.1.
    pub(crate) examples: Option<Examples>,
    /// Whether the output is JSON Lines under any name, because the first release began it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_always_json: bool,
    /// The whole output, if that is made from a spool and has been.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) published: Option<Fingerprint>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub(crate) events: Tally,
    pub(crate) piped_crc32: u32,
    /// How many of the last events are of a piece that is not finished.
    #[serde(default)]
    pub(crate) into_piece: usize,
    /// The start of the file that grows: the output or its spool.
    pub(crate) out: Fingerprint,
    pub(crate) rejects: Fingerprint,
}

impl State {
    pub(crate) fn new(out: &Path, job: JobIdentity) -> Self {
        Self {
            out: out.into(),
            version: VERSION,
            job,
            examples: Some(Examples::default()),
            ..Self::default()
        }
    }

    /// The state from which `job` goes on.
    pub(crate) fn taken_over_by(
        &self,
        job: JobIdentity,
        examples: Examples,
        published: Option<Fingerprint>,
    ) -> Self {
        Self {
            job,
            announced_rejects: None,
            examples: Some(examples),
            is_always_json: self.began_in_first_release(),
            published,
            ..self.clone()
        }
    }

    pub(crate) fn is_of_first_release(&self) -> bool {
        self.examples.is_none() && self.job.program.is_none()
    }

    pub(crate) fn began_in_first_release(&self) -> bool {
        self.is_always_json || self.is_of_first_release() || self.job.program == Some(FIRST_RELEASE)
    }

    /// The state for a file that will be passed on, so with no path in it, and with nothing that
    /// depends on when the checkpoints were.
    #[cfg(feature = "parquet")]
    pub(super) fn without_names(&self) -> Self {
        let mut state = self.clone();
        state.job.forget_names();
        (state.rejects_path, state.done.out) = (None, Fingerprint::default());
        for file in &mut state.bad_files {
            (file.listed, file.message) = Default::default();
        }
        state
    }

    /// Removes the state's own file if the output has the state too.
    pub(crate) fn leave_to_output(&self) {
        if embedded(&self.out).is_some() {
            _ = fs::remove_file(beside::state(&self.out));
        }
    }

    pub(crate) fn load(out: &Path) -> Result<Option<Self>, FileError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let path = beside::state(out);
        let (path, text) = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => match embedded(out) {
                Some(text) => (out.to_owned(), text),
                None => return Ok(None),
            },
            text => (path.clone(), text.map_err(cannot_read(&path))?),
        };
        let damaged = |error| FileError::Damaged(path.clone(), error);
        let Versioned { version } = serde_json::from_slice(&text).map_err(damaged)?;
        if version != VERSION {
            return Err(FileError::LaterFormat(path, version, VERSION));
        }
        let mut state: Self = serde_json::from_slice(&text).map_err(damaged)?;
        (state.out, state.is_embedded) = (out.into(), path == out);
        if state.is_embedded {
            state.published = Some(Fingerprint::of_file(out).map_err(cannot_read(out))?);
        }
        Ok(Some(state))
    }

    pub(crate) fn save(&self) -> Result<(), FileError> {
        if self.is_embedded {
            return Ok(());
        }
        let path = beside::state(&self.out);
        let draft = beside::of_state(&self.out, beside::STATE_DRAFT);
        let replace = || {
            let mut file = File::create(&draft)?;
            file.write_all(&serde_json::to_vec_pretty(self)?)?;
            file.sync_data()?;
            fs::rename(&draft, &path)
        };
        let replaced = replace().inspect_err(|_| _ = fs::remove_file(&draft));
        replaced.map_err(cannot_write(&path))
    }
}

#[cfg(not(feature = "parquet"))]
fn embedded(_: &Path) -> Option<Vec<u8>> {
    None
}
