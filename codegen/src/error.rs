//! The crate's error.

use std::io;
use std::path::Path;

use sonic_schema::{Diagnostic, Diagnostics};

pub(crate) type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a command failed.
#[derive(Debug)]
pub(crate) enum Error {
    /// Something that the user can mend.
    Problems(Diagnostics),
    /// Standard output took no more. Every other I/O error names its file, and is a problem.
    Output(io::Error),
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Diagnostic::error(message).into()
    }

    /// For `map_err`: "cannot VERB PATH: cause".
    pub(crate) fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::new(format!("cannot {verb} {}: {error}", path.display()))
    }

    /// Whether the reader has seen all that it wants, as `head` does.
    pub(crate) fn is_closed_pipe(&self) -> bool {
        matches!(self, Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe)
    }
}

impl From<Diagnostics> for Error {
    fn from(problems: Diagnostics) -> Self {
        Self::Problems(problems)
    }
}

impl From<Diagnostic> for Error {
    fn from(problem: Diagnostic) -> Self {
        Self::Problems(problem.into())
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}
