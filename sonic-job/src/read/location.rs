//! Where an input is, and what kind of file it is there.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io, thread};

use sonic_client::BoxError;

use super::{FormatError, ReadError, Remote, Result, RootAccess};
use crate::url;

/// The waits before a file at a URL is tried again.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

#[derive(Clone, Debug)]
pub(crate) enum Location {
    File {
        path: PathBuf,
        size: u64,
    },
    /// A ROOT file at a URL, which only [`name`](Self::name) may show.
    Remote {
        url: PathBuf,
        file: Remote,
    },
    /// A path or a URL at which no file was found.
    Missing(PathBuf),
    /// A named pipe or a device, which can be read only once.
    Pipe(PathBuf),
    Stdin,
    Sample(&'static [u8]),
    /// A host's array, whose reader is open already.
    Array,
}

impl Location {
    /// Finds a path or a URL.
    pub(crate) fn of(name: &Path, root: &RootAccess) -> Result<Self, ReadError> {
        let found: Result<_, BoxError> = match (root, url::of(name)) {
            (RootAccess::Host(root), Some(url)) => {
                let file = retrying(true, |_| root.find(url).map_err(FormatError::Host));
                let url = url.into();
                file.map(|file| Self::Remote { url, file })
                    .map_err(Into::into)
            }
            _ => Self::at(name).map_err(Into::into),
        };
        found.map_err(|error| ReadError::Unreachable(name.into(), error))
    }

    /// Finds a path.
    pub(crate) fn at(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Stdin);
        }
        let (metadata, path) = (fs::metadata(path)?, path.to_owned());
        if metadata.is_dir() {
            Err(io::Error::other("it is a folder"))
        } else if metadata.is_file() {
            let size = metadata.len();
            Ok(Self::File { path, size })
        } else {
            Ok(Self::Pipe(path))
        }
    }

    pub(crate) fn name(&self) -> Cow<'_, str> {
        match self {
            Self::File { path, .. }
            | Self::Remote { url: path, .. }
            | Self::Missing(path)
            | Self::Pipe(path) => url::shown(path),
            Self::Stdin => "stdin".into(),
            Self::Sample(_) => "sample".into(),
            Self::Array => "the array".into(),
        }
    }

    pub(super) fn explain(&self, error: FormatError) -> ReadError {
        ReadError::Contents(self.clone(), error.into())
    }

    /// The message of `error`, in which a library may have quoted the URL.
    pub(super) fn scrub(&self, error: &FormatError) -> String {
        match self {
            Self::Remote { url, .. } => url::scrub(&error.to_string(), url),
            _ => error.to_string(),
        }
    }

    /// `None` for what can be read only once.
    pub(crate) fn size(&self) -> Option<u64> {
        match self {
            Self::File { size, .. } => Some(*size),
            Self::Remote { file, .. } => Some(file.size),
            Self::Missing(_) | Self::Array => Some(0),
            _ => None,
        }
    }
}

/// Tries a read of a remote file again if it fails. `read` is told whether it has failed before.
pub(super) fn retrying<T>(is_remote: bool, mut read: impl FnMut(bool) -> Result<T>) -> Result<T> {
    let mut outcome = read(false);
    for pause in RETRY_PAUSES {
        if !is_remote || !outcome.as_ref().is_err_and(FormatError::is_of_a_bad_file) {
            break;
        }
        thread::sleep(pause);
        outcome = read(true);
    }
    outcome
}
