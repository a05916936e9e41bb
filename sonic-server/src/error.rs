//! The crate's error.

use std::fmt::Display;
use std::path::Path;

/// Why a model cannot be loaded or the server cannot start. The message names the file at fault.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
}

impl Error {
    pub(crate) fn new(message: impl Display) -> Self {
        Self {
            message: message.to_string(),
        }
    }

    pub(crate) fn at(path: &Path, reason: impl Display) -> Self {
        Self::new(format_args!("{}: {reason}", path.display()))
    }
}
