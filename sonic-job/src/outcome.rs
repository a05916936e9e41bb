//! What becomes of a job's events, and how the job ends.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sonic_client::{Cause, with_sources};

use crate::error::{FileError, JobError};
use crate::keep::Kept;
use crate::product::Datum;
use crate::read::{BadFile, Mark, ReadError};

/// Why a job ended.
#[derive(Debug)]
pub(crate) enum Stop {
    Finished,
    /// Nobody reads stdout any more.
    PipeClosed,
    Signal(u8),
    AllRejected,
    AllFilesBad,
    /// The job's outputs come from these different versions.
    MixedVersions(Vec<String>),
    /// The event at this place is at fault.
    BadEvent(String, Reject),
    Failed(JobError),
}

impl Stop {
    /// The message with which the job fails, if it does.
    pub(crate) fn error(&self) -> Option<String> {
        match self {
            Self::Finished | Self::PipeClosed | Self::Signal(_) => None,
            Self::AllRejected => Some("every event was rejected".to_owned()),
            Self::AllFilesBad => Some("no file could be read".to_owned()),
            Self::MixedVersions(all) => Some(format!(
                "some outputs come from {}; set `model_version`, and run the job again with --overwrite",
                all.join(", and some from ")
            )),
            Self::BadEvent(place, Reject { reason, .. }) => Some(format!("{place}: {reason}")),
            Self::Failed(error) => Some(with_sources(error)),
        }
    }

    /// What would get the same command past this, if anything is known to.
    pub(crate) fn remedy(&self) -> Option<Remedy> {
        let of_call = match self {
            Self::BadEvent(..) => return Some(Remedy::SkipEvents),
            Self::Failed(JobError::Read(ReadError::Bad(_))) => return Some(Remedy::SkipFiles),
            Self::Failed(JobError::File(FileError::Write(_, cause))) => {
                return cause.is::<std::io::Error>().then_some(Remedy::RunAgain);
            }
            Self::Failed(JobError::Client(error)) => error,
            Self::Failed(JobError::Start(error) | JobError::At(_, error)) => {
                error.downcast_ref()?
            }
            _ => return None,
        };
        let passes = |cause| {
            matches!(
                cause,
                Cause::Unreachable | Cause::TimedOut | Cause::Overloaded | Cause::Unavailable
            )
        };
        matches!(of_call, sonic_client::Error::Call(call) if passes(call.cause()))
            .then_some(Remedy::RunAgain)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Remedy {
    RunAgain,
    SkipEvents,
    SkipFiles,
}

impl<E: Into<JobError>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// How a job, or one of its outputs, has ended.
pub(crate) struct Outcome {
    pub(crate) stop: Stop,
    pub(crate) totals: Totals,
    /// The output, if it can be resumed.
    pub(crate) resumable: Option<PathBuf>,
}

impl<S: Into<Stop>> From<S> for Outcome {
    fn from(stop: S) -> Self {
        Self {
            stop: stop.into(),
            totals: Totals::default(),
            resumable: None,
        }
    }
}

/// What the summary counts.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    /// The events of this run and of earlier ones.
    pub(crate) events: Tally,
    /// The number of events that earlier runs did.
    pub(crate) resumed: u64,
    /// The rejects files to which any event went.
    pub(crate) rejects: Vec<String>,
    pub(crate) bad_files: Vec<BadFile>,
    /// The models' versions in each output. A server may name its own only in replies, too late for
    /// the checks at a job's start.
    pub(crate) versions: BTreeSet<String>,
}

impl Totals {
    /// How a job ends that has come to the end of so many files.
    pub(crate) fn verdict(&self, files: usize) -> Stop {
        match self.events.events() {
            0 if files > 0 && self.bad_files.len() == files => Stop::AllFilesBad,
            all @ 1.. if all == self.events.rejected => Stop::AllRejected,
            _ if self.versions.len() > 1 => {
                Stop::MixedVersions(self.versions.iter().cloned().collect())
            }
            _ => Stop::Finished,
        }
    }

    pub(crate) fn add(&mut self, more: Self) {
        self.events.written += more.events.written;
        self.events.dropped += more.events.dropped;
        self.events.rejected += more.events.rejected;
        self.events.not_finite += more.events.not_finite;
        self.resumed += more.resumed;
        self.rejects.extend(more.rejects);
        self.bad_files.extend(more.bad_files);
        self.versions.extend(more.versions);
    }
}

/// What became of some events.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) written: u64,
    pub(crate) dropped: u64,
    pub(crate) rejected: u64,
    /// The written events whose product has a NaN or an infinity.
    #[serde(default)]
    pub(crate) not_finite: u64,
}

impl Tally {
    pub(crate) fn events(self) -> u64 {
        (self.written.saturating_add(self.dropped)).saturating_add(self.rejected)
    }

    pub(crate) fn count(&mut self, fate: Fate) {
        match fate {
            Fate::Written { is_finite } => {
                self.written += 1;
                self.not_finite += u64::from(!is_finite);
            }
            Fate::Dropped => self.dropped += 1,
            Fate::Rejected => self.rejected += 1,
        }
    }
}

/// What consecutive events gave.
#[derive(Default)]
pub(crate) struct Results {
    /// Each event's fate, and whether it gave a model any entries.
    pub(crate) fates: Vec<(Fate, bool)>,
    /// A row for each written event, or in an aligned output for every event.
    pub(crate) rows: Vec<Row>,
    /// If there is one, it has every event, and `rows` is empty.
    #[cfg(feature = "host")]
    pub(crate) block: Option<crate::tabulate::Block>,
    pub(crate) rejects: Vec<Reject>,
    pub(crate) bad_files: Vec<BadFile>,
    /// How far the inputs had been read after the last event.
    pub(crate) reached: Mark,
}

impl Results {
    /// Adds the results of later events, or gives them back if they have to stay apart.
    pub(crate) fn append(&mut self, more: Self) -> Option<Self> {
        #[cfg(feature = "host")]
        if self.block.is_some() || more.block.is_some() {
            return Some(more);
        }
        if !more.fates.is_empty() {
            self.reached = more.reached;
        }
        self.fates.extend(more.fates);
        self.rows.extend(more.rows);
        self.rejects.extend(more.rejects);
        self.bad_files.extend(more.bad_files);
        None
    }
}

/// What became of one event.
#[derive(Clone, Copy)]
pub(crate) enum Fate {
    Written { is_finite: bool },
    Dropped,
    Rejected,
}

/// One event's result.
#[derive(Clone)]
pub(crate) struct Row {
    pub(crate) kept: Kept,
    /// Null for an event that has none. If columns are kept, it is a record without their names.
    pub(crate) product: Datum,
    /// Whether the event was rejected, and the product only keeps its lists in line.
    pub(crate) is_blank: bool,
}

/// What the rows of a job's part do not show, though its output must have it as the others do.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lack {
    /// The types of the kept columns.
    Kept,
    /// Those of the products, too.
    Products,
}

/// A line of the rejects file.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Reject {
    pub(crate) file: String,
    /// The number of the line or the row.
    pub(crate) line: u64,
    pub(crate) reason: String,
    /// The event as text, since it may not be JSON.
    pub(crate) event: String,
}

/// Takes the results of consecutive events.
pub(crate) trait Recipient {
    /// Waits until there is room for the results of so many more events.
    async fn reserve(&self, events: usize);

    fn send(&self, results: Results);
}
