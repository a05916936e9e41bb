//! Why a job cannot read its events. A bad event is no such error, as the job can go on after it.

use std::io;
use std::path::PathBuf;

use sonic_client::BoxError;

use super::Location;
use crate::event::Problem;
use crate::url;

pub(crate) type Result<T, E = FormatError> = std::result::Result<T, E>;

const FORMATS: &str =
    "A job reads JSON Lines, a JSON array, CSV, TSV, gzip of those, Parquet and Arrow IPC";

/// Why the inputs cannot be read any further. The message names the file, without its secrets.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error("cannot read the list {}: {}", .0.display(), .1)]
    List(PathBuf, io::Error),
    #[error("the list {} names no file", .0.display())]
    EmptyList(PathBuf),
    #[error("cannot read {}: {}", url::shown(.0), url::scrub(&.1.to_string(), .0))]
    Unreachable(PathBuf, BoxError),
    #[error("--shard needs plain files, and {} is not one", .0.name())]
    Unshardable(Location),
    #[error("{}: {}", .0.name(), .0.scrub(.1))]
    Contents(Location, Box<FormatError>),
    #[error("{place}: {problem}; it is not clear where this event ends, so it cannot be skipped")]
    Unbounded { place: String, problem: Problem },
    #[error("a thread that reads the events panicked")]
    Panicked,
}

/// What is wrong with the contents of one input.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FormatError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Columns(#[from] Problem),
    /// The host's library has failed.
    #[error(transparent)]
    Host(BoxError),
    #[error("this is {0}. {FORMATS}")]
    Unsupported(&'static str),
    #[error(
        "this is a ROOT file, which {owner} reads: `{command} FILE.root`. \
         {FORMATS}"
    )]
    NeedsPython {
        owner: &'static str,
        command: String,
    },
    #[cfg(not(feature = "parquet"))]
    #[error("this is Parquet or Arrow, which needs the `parquet` feature of sonic-runtime")]
    NeedsFeature,
    #[error(
        "it is empty or blank, which a .{0} file never is; a copy or an export may have failed"
    )]
    Blank(String),
    #[error(
        "its only line could be one event or an array of events; write an array of events over \
         several lines, as `jq .` does for many and `jq [.]` for one"
    )]
    Ambiguous,
    #[error("it has only empty cells, and so no header")]
    NoHeader,
    #[error(
        "line {0}: {1}. That line is read as the header, so nothing may stand above the columns' names"
    )]
    Header(u64, Problem),
    #[error("this is not JSON, and line {0} is no fitting header of CSV: {1}. {FORMATS}")]
    NeitherJsonNorCsv(u64, Problem),
    #[error("the {0} is damaged, or in a form that cannot be read: {1}")]
    Damaged(&'static str, BoxError),
    #[error("the rows before them could not be read")]
    EarlierRows,
    #[error("line {0}: {1}")]
    InLine(u64, io::Error),
    #[error("from row {0}: {1}")]
    FromRow(u64, Box<Self>),
    #[error("column `{0}`: {1}")]
    InColumn(String, Box<Self>),
}
