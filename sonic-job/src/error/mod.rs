//! Why a job fails, grouped by what its user would do about it.
//!
//! A cause is either an error's `source` or part of its text, and `with_sources` shows both.

mod resume;
mod write;

use std::path::PathBuf;

use sonic_client::BoxError;

pub(crate) use self::resume::{ModelChange, Obstacle, ResultChange};
pub(crate) use self::write::{FileError, OutError, cannot_read, cannot_write};
use crate::read::ReadError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum JobError {
    /// The flags, the settings or the system do not let the job start.
    #[error(transparent)]
    Start(#[from] BoxError),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Client(#[from] sonic_client::Error),
    #[error("the job was interrupted")]
    Interrupted,
    /// The job failed at the place of an event that is not to blame, as when a server broke.
    #[error("{0}")]
    At(String, #[source] BoxError),
    #[error(transparent)]
    Out(#[from] OutError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("cannot resume {0}: {1}; --overwrite starts again")]
    Resume(PathBuf, Box<Obstacle>),
    #[error(transparent)]
    Compare(#[from] CompareError),
}

/// Why `--compare` fails a job that has written its results.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CompareError {
    #[error("{0} of {1} values differ by more than {2}")]
    PastTolerance(u64, u64, f64),
    #[error("no value was compared, so --tolerance has shown nothing")]
    NothingCompared,
    #[error("the results' pipe closed before all events were compared")]
    CutShort,
    #[error(transparent)]
    Plot(FileError),
    #[error("{0}; {1}")]
    Both(Box<Self>, Box<Self>),
}
