//! The file beside `--out` that says how much of it is good. Later releases must still read it.
//!
//! The state is replaced in one step, and only once the bytes that it counts are on disk. So
//! whenever a job dies, the state describes a prefix of both files, and resuming cuts them to that.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flate2::Crc;
use serde::{Deserialize, Serialize};

use super::examples::Examples;
use super::stamp::Stamp;
use super::{Identity, Tally, checksum};

/// A field that the first release lacked has a default, and so needs no new version.
const VERSION: u32 = 1;

/// The program that 0.1.1 recorded when it went on with an output of the first release.
const FIRST_RELEASE: Stamp = Stamp::Contents { bytes: 0, crc32: 1 };

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct State {
    version: u32,
    pub(super) job: Identity,
    /// The file that rejects go to.
    pub(super) rejects_path: Option<String>,
    pub(super) done: Progress,
    /// The lines that are being appended to the rejects, beyond those that `done` counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) announced_rejects: Option<Prefix>,
    /// `None` from 0.1.0 and 0.1.1.
    #[serde(default)]
    pub(super) examples: Option<Examples>,
    /// Whether the output is JSON Lines under any name, because the first release began it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_always_json: bool,
    /// The whole output, if that is made from a spool and has been.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) published: Option<Prefix>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    pub(super) events: Tally,
    pub(super) piped_crc32: u32,
    /// Of the file that grows: the output or its spool.
    pub(super) out: Prefix,
    pub(super) rejects: Prefix,
}

/// The start of a file.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Prefix {
    pub(super) bytes: u64,
    pub(super) crc32: u32,
}

impl Prefix {
    pub(super) fn of(bytes: &[u8]) -> Self {
        let mut crc = Crc::new();
        crc.update(bytes);
        Self {
            bytes: bytes.len() as u64,
            crc32: crc.sum(),
        }
    }

    pub(super) fn of_file(path: &Path) -> io::Result<Self> {
        let mut crc = Crc::new();
        let bytes = checksum::add(&mut crc, File::open(path)?)?;
        Ok(Self {
            bytes,
            crc32: crc.sum(),
        })
    }
}

/// `path` with more at the end of its name.
pub(super) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

impl State {
    pub(super) fn new(job: Identity) -> Self {
        Self {
            version: VERSION,
            job,
            rejects_path: None,
            done: Progress::default(),
            announced_rejects: None,
            examples: Some(Examples::default()),
            is_always_json: false,
            published: None,
        }
    }

    /// The state from which `job` goes on.
    pub(super) fn taken_over_by(self, job: &Identity, examples: Examples) -> Self {
        Self {
            job: job.continuing(&self.job),
            announced_rejects: None,
            examples: Some(examples),
            is_always_json: self.began_in_first_release(),
            ..self
        }
    }

    pub(super) fn is_of_first_release(&self) -> bool {
        self.examples.is_none() && self.job.program.is_none()
    }

    pub(super) fn began_in_first_release(&self) -> bool {
        self.is_always_json || self.is_of_first_release() || self.job.program == Some(FIRST_RELEASE)
    }

    pub(super) fn refusal(out: &Path, why: &str) -> String {
        format!(
            "cannot resume {}: {why}; --overwrite starts again",
            out.display()
        )
    }

    pub(super) fn draft(out: &Path) -> PathBuf {
        with_suffix(&Self::path(out), ".tmp")
    }

    pub(super) fn path(out: &Path) -> PathBuf {
        with_suffix(out, ".resume")
    }

    pub(super) fn load(out: &Path) -> Result<Option<Self>, String> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }

        let path = Self::path(out);
        let name = path.display();
        let text = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text.map_err(|error| format!("cannot read {name}: {error}"))?,
        };
        let damaged = |error| format!("{name} is damaged: {error}");
        match serde_json::from_slice(&text).map_err(damaged)? {
            Header { version: VERSION } => serde_json::from_slice(&text).map_err(damaged),
            Header { version } => Err(format!(
                "{name} is in format {version}, from a later release; this one reads format {VERSION}"
            )),
        }
    }

    pub(super) fn save(&self, out: &Path) -> Result<(), String> {
        let (path, draft) = (Self::path(out), Self::draft(out));
        let replace = || {
            let mut file = File::create(&draft)?;
            file.write_all(&serde_json::to_vec_pretty(self)?)?;
            file.sync_data()?;
            fs::rename(&draft, &path)
        };
        replace().map_err(|error: io::Error| {
            _ = fs::remove_file(&draft);
            format!("cannot write {}: {error}", path.display())
        })
    }
}
