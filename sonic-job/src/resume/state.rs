//! The file beside `--out` that says how much of it is good. Later releases must still read it.
//!
//! The state is replaced in one step, and only once the bytes that it counts are on disk. So
//! whenever a job dies, the state describes a prefix of both files, and resuming cuts them to that.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::examples::Examples;
use super::identity::JobIdentity;
use super::stamp::{Fingerprint, Stamp};
use crate::error::{FileError, cannot_read, cannot_write};
use crate::outcome::Tally;

/// A field that the first release lacked has a default, and so needs no new version.
const VERSION: u32 = 1;

/// The program that 0.1.1 recorded when it went on with an output of the first release.
const FIRST_RELEASE: Stamp = Stamp::Contents(Fingerprint { bytes: 0, crc32: 1 });

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct State {
    /// The output that the state describes.
    #[serde(skip)]
    pub(crate) out: PathBuf,
    version: u32,
    pub(crate) job: JobIdentity,
    /// The file that rejects go to.
    pub(crate) rejects_path: Option<String>,
    pub(crate) done: Checkpoint,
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

/// `path` with more at the end of its name.
pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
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

    pub(crate) fn path(out: &Path) -> PathBuf {
        with_suffix(out, ".resume")
    }

    pub(crate) fn draft(out: &Path) -> PathBuf {
        with_suffix(out, ".resume.tmp")
    }

    pub(crate) fn load(out: &Path) -> Result<Option<Self>, FileError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let path = Self::path(out);
        let text = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text.map_err(cannot_read(&path))?,
        };
        let damaged = |error| FileError::Damaged(path.clone(), error);
        let Versioned { version } = serde_json::from_slice(&text).map_err(damaged)?;
        if version != VERSION {
            return Err(FileError::LaterFormat(path, version, VERSION));
        }
        let mut state: Self = serde_json::from_slice(&text).map_err(damaged)?;
        state.out = out.into();
        Ok(Some(state))
    }

    pub(crate) fn save(&self) -> Result<(), FileError> {
        let (path, draft) = (Self::path(&self.out), Self::draft(&self.out));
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
