//! Why a job cannot read its events. A bad event is no such error, as the job can go on after it.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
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
    #[error("the folder {} has no file of events", .0.display())]
    EmptyFolder(PathBuf),
    #[error(
        "{} is a Delta table, which may still have the files of deleted rows; name its current files",
        .0.display()
    )]
    DeltaTable(PathBuf),
    #[error(
        "{} and {} are one folder, whose events would be read twice",
        .0.display(), .1.display()
    )]
    FolderTwice(PathBuf, PathBuf),
    #[error("cannot read {}: {}", url::shown(.0), url::scrub(&.1.to_string(), .0))]
    Unreachable(PathBuf, BoxError),
    #[error("--shard needs plain files, and {} is not one", .0.name())]
    Unshardable(Location),
    #[error(
        "{0}; --shard cuts by the files' sizes, so it cannot skip this one: \
         take it out, or put {{}} in --out to share out whole files"
    )]
    Unsized(Box<Self>),
    #[error(
        "the friend {name} has {1} events, and the inputs have {2} in all; \
         with {{}} in its name, each input has its own",
        name = .0.name()
    )]
    FriendOfAll(Location, u64, u64),
    /// The other inputs can still be read.
    #[error("{}", .0.message)]
    Bad(BadFile),
    #[error("{}: {}", .0.name(), .0.scrub(.1))]
    Contents(Location, Box<FormatError>),
    #[error("{place}: {problem}; it is not clear where this event ends, so it cannot be skipped")]
    Unbounded { place: String, problem: Problem },
    #[error("a thread that reads the events panicked")]
    Panicked,
}

/// An input that is missing or damaged. A job's state holds it, so later releases must still read it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BadFile {
    /// Its position among the inputs.
    pub(crate) input: usize,
    /// How many of its events came before the damage, and have their results.
    pub(crate) events: u64,
    /// The position of the first of those, which a shard's cut may have moved.
    pub(crate) first: u64,
    /// Its line in a list of files.
    pub(crate) listed: String,
    pub(crate) message: String,
}

impl ReadError {
    pub(super) fn is_of_a_bad_file(&self) -> bool {
        match self {
            Self::Unreachable(..) | Self::Unbounded { .. } => true,
            Self::Contents(_, error) => error.is_of_a_bad_file(),
            _ => false,
        }
    }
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
    #[error("it has text, but not the events that a .{0} file would; a download may have failed")]
    Misnamed(String),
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
    #[error("its friend {0}: {1}")]
    InFriend(String, Box<Self>),
    #[error(
        "row {0} is too large: an event may have {limit} MiB, and it has more in {column} and the lists beside that",
        limit = super::head::MAX_EVENT_BYTES >> 20,
        column = sonic_text::quoted(.1)
    )]
    LargeRow(u64, String),
    #[error("an input with --friend, and the friend, must be ROOT, Parquet or an Arrow file")]
    Unjoinable,
    #[error("only a ROOT file has trees")]
    NoTrees,
}

impl FormatError {
    pub(super) fn in_friend(friend: &Location, error: Self) -> Self {
        let error = match friend {
            Location::Remote { .. } => Self::Host(friend.scrub(&error).into()),
            _ => error,
        };
        Self::InFriend(friend.name().into(), error.into())
    }

    /// Whether the file is at fault, and not the command, which would not fit a sound one either.
    pub(super) fn is_of_a_bad_file(&self) -> bool {
        match self {
            Self::Columns(_)
            | Self::Header(..)
            | Self::Ambiguous
            | Self::NeedsPython { .. }
            | Self::Unjoinable
            | Self::NoTrees => false,
            #[cfg(not(feature = "parquet"))]
            Self::NeedsFeature => false,
            Self::Host(cause) => cause.downcast_ref().is_none_or(Self::is_of_a_bad_file),
            Self::FromRow(_, cause) | Self::InColumn(_, cause) | Self::InFriend(_, cause) => {
                cause.is_of_a_bad_file()
            }
            _ => true,
        }
    }
}
