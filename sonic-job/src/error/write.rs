//! Why a job cannot write its files.

use std::io;
use std::path::{Path, PathBuf};

use sonic_client::BoxError;

use crate::event::Problem;

/// The command names a file that the job may not write. Nothing has been changed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OutError {
    #[error(
        "{0} would be misnamed: results are plain JSON Lines, unless the name ends in .parquet, .csv or .tsv"
    )]
    Misnamed(PathBuf),
    #[error("{0} would be misnamed: only {1} writes ROOT, as `{2}`")]
    NeedsPython(PathBuf, &'static str, String),
    #[error("writing {0} needs the `parquet` feature of sonic-runtime")]
    NeedsParquet(PathBuf),
    #[error("{0} must be a plain file, as its format cannot be streamed")]
    CannotStream(PathBuf),
    #[error("--resume needs --out to be a plain file")]
    CannotResumeStream,
    #[error("{0} already exists: --resume continues it, and --overwrite replaces it")]
    Exists(PathBuf),
    #[error("{0} has been begun: --resume continues it, and --overwrite replaces it")]
    Begun(PathBuf),
    #[error("{0} already exists: move it away, or name another file with --rejects")]
    RejectsExist(PathBuf),
    #[error("{0} already exists: --overwrite replaces it")]
    PlotExists(PathBuf),
    #[error("another job is writing {0}")]
    Locked(PathBuf),
    #[error("cannot write {0}: it is a folder, or its folder does not exist")]
    NoFile(PathBuf),
    #[error("cannot write {0}: the job also writes it as {1}")]
    WrittenTwice(PathBuf, PathBuf),
    #[error("cannot write {0}: it is also an input ({1})")]
    IsInput(PathBuf, String),
    #[error(
        "cannot write {0}: the next run would find it in {1}, and take it for an input; \
         write to another folder, or to one whose name starts with `_`"
    )]
    Searched(PathBuf, PathBuf),
    #[error(
        "the outputs' folders give the column `{0}` already, and pyarrow refuses a file that has it too; \
         leave it out of --keep, or rename it"
    )]
    KeyTwice(String),
    #[error(
        "{0} and {1} would both be written to {2}; `/./` in a path makes the folders after it part of the name"
    )]
    SharedOutput(String, String, PathBuf),
    #[error(
        "{{}} in --out stands for the name of a file, and neither stdin nor the sample has one"
    )]
    Nameless,
    #[error("cannot write {0}: it is part of a model")]
    InModel(PathBuf),
}

/// A file of the job cannot be read or written, or cannot hold what it should.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FileError {
    #[error("cannot read {0}: {1}")]
    Read(PathBuf, BoxError),
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, BoxError),
    #[error("cannot write the results: {0}")]
    Stdout(io::Error),
    #[error("cannot keep `{0}` in JSON: {1}")]
    KeptValue(String, Problem),
    #[cfg(feature = "parquet")]
    #[error("{0}: cannot keep its columns: {1}")]
    KeptTypes(String, BoxError),
    #[error("{0} has changed since the job wrote it")]
    Changed(PathBuf),
    #[error("{0} is damaged: {1}")]
    Damaged(PathBuf, serde_json::Error),
    #[error("{0} is in format {1}, from a later release; this one reads format {2}")]
    LaterFormat(PathBuf, u32, u32),
}

pub(crate) fn cannot_read<E: Into<BoxError>>(path: &Path) -> impl Fn(E) -> FileError {
    |cause| FileError::Read(path.into(), cause.into())
}

pub(crate) fn cannot_write<E: Into<BoxError>>(path: &Path) -> impl Fn(E) -> FileError {
    |cause| FileError::Write(path.into(), cause.into())
}
