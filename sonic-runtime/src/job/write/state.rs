//! The file beside `--out` that says how much of it is good. Later releases must still read it.
//!
//! The state is replaced in one step, and only once the bytes that it counts are on disk. So
//! whenever a job dies, the state describes a prefix of both files, and resuming cuts them to that.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Identity, Tally};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct State {
    version: u32,
    pub(super) job: Identity,
    /// The file that rejects go to, which is therefore ours to cut.
    pub(super) rejects_path: Option<String>,
    pub(super) done: Progress,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    pub(super) events: Tally,
    pub(super) piped_crc32: u32,
    pub(super) out: Prefix,
    pub(super) rejects: Prefix,
}

/// The start of a file.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Prefix {
    pub(super) bytes: u64,
    pub(super) crc32: u32,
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
        }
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
        let path = Self::path(out);
        let draft = with_suffix(&path, ".tmp");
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
