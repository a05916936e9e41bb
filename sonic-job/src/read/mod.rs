//! Turns the job's inputs into one stream of events.
//!
//! An [`EventReader`] is one open input. It hands out pieces in order, which costs little, and any
//! thread then decodes a piece while others take the next.

mod ahead;
#[cfg(feature = "parquet")]
pub(crate) mod arrow;
mod boundary;
mod csv;
mod decode;
mod envelope;
mod error;
mod events;
mod file;
mod friends;
#[cfg(feature = "host")]
mod group;
mod head;
mod keys;
mod location;
mod naming;
mod open;
mod patterns;
mod root;
mod search;
mod shard;
mod source;
mod survey;
mod text;

use std::ops::Range;
use std::sync::Arc;

use flate2::Crc;

pub(crate) use self::ahead::{STACK_BYTES, next_task, no_thread, tasks_ahead};
pub(crate) use self::decode::{Divide, Task, Work};
pub(crate) use self::envelope::{Envelope, Envelopes, Mark, Spot};
pub(crate) use self::error::{BadFile, FormatError, ReadError, Result};
pub(crate) use self::events::Events;
pub(crate) use self::file::{Extent, InputFile};
pub(crate) use self::friends::befriend;
#[cfg(feature = "host")]
pub(crate) use self::group::{Decoded, Group, Spots};
pub(crate) use self::keys::Key;
pub(crate) use self::location::Location;
pub(crate) use self::naming::sources;
pub(crate) use self::patterns::{FIRST_INPUTS, REPRESENTATIVES, expand_keep, representatives};
pub(crate) use self::root::RootAccess;
pub use self::root::{Remote, Root};
pub(crate) use self::shard::Shard;
pub(crate) use self::source::{Source, fixed_folder, is_for_each_input};
use crate::event::{BindError, Field};
use crate::keep::Keep;
use crate::settings::JobSettings;

/// Small events change threads in groups, as that costs more than decoding one. A piece has at most
/// so many, unless a task has more.
const PIECE_EVENTS: u64 = 256;

/// What the job takes from its inputs.
pub(crate) struct Wanted {
    pub(crate) event: Field,
    /// Whether `--column` binds any field, which takes a walk of the event to find out.
    is_bound: bool,
    pub(crate) keep: Vec<Keep>,
    pub(crate) root: RootAccess,
}

impl Wanted {
    pub(crate) fn new(
        mut event: Field,
        settings: &JobSettings,
        root: RootAccess,
    ) -> Result<Arc<Self>, BindError> {
        if event.chooser().is_none() {
            for (field, column) in &settings.columns {
                event.bind(field, column)?;
            }
        }
        Ok(Arc::new(Self {
            is_bound: event.is_bound(),
            event,
            keep: Keep::all(&settings.keep)?,
            root,
        }))
    }

    /// Each field from the column of its own name, and nothing else.
    pub(crate) fn unbound(event: Field) -> Arc<Self> {
        Arc::new(Self {
            event,
            is_bound: false,
            keep: Vec::new(),
            root: RootAccess::Unneeded,
        })
    }

    /// The `names` that the event or `keep` could need, whatever their types.
    pub(crate) fn candidates(&self, names: &[String]) -> Vec<String> {
        if !self.event.is_record() {
            return names.to_vec();
        }
        let mut columns = self.event.possible_columns("");
        columns.extend(self.keep.iter().map(|keep| keep.column.clone()));
        let may_use = |name: &str| self.event.chooser().is_some_and(|own| own.may_use(name));
        let may_keep = |name: &str| self.keep.iter().any(|own| own.matches(name));
        let wanted =
            (names.iter()).filter(|name| columns.contains(name) || may_use(name) || may_keep(name));
        wanted.cloned().collect()
    }

    /// Whether a partition key could be needed. An event that names no fields gets none unasked.
    fn may_use_key(&self, name: &str) -> bool {
        let is_kept = self.keep.iter().any(|keep| keep.column == name);
        is_kept || (self.event.is_record() && !self.candidates(&[name.to_owned()]).is_empty())
    }
}

/// One open input. `piped` is the checksum of what has come through pipes.
pub(crate) trait EventReader: Send {
    /// The next events, `most` or fewer. JSON goes into `text`, which is empty.
    ///
    /// Unless it is a pipe's text, a piece ends at the same event however its start was reached.
    fn next(&mut self, most: u64, text: &mut Vec<u8>, piped: &mut Crc) -> Result<Option<Piece>>;

    /// Passes over `events` events, or all that are left. Returns how many.
    fn skip(&mut self, events: u64, piped: &mut Crc) -> Result<u64> {
        let (mut text, mut left) = (Vec::new(), events);
        while left > 0
            && let Some(piece) = self.next(left.min(PIECE_EVENTS), &mut text, piped)?
        {
            left -= piece.events();
            text.clear();
        }
        Ok(events - left)
    }

    /// Fails if the file's friends have other events.
    fn check_friends(&self) -> Result<()> {
        Ok(())
    }

    /// Goes back over some events of the latest piece, if they are still at hand.
    fn step_back(&mut self, _events: usize) -> bool {
        false
    }

    /// Whether the pieces are text, which has no schema.
    fn is_text(&self) -> bool {
        false
    }

    /// How many of the file's bytes have been used.
    fn position(&self) -> u64;

    /// The types of the columns to keep, if the format has types.
    #[cfg(feature = "parquet")]
    fn kept_types(&self) -> &[arrow_schema::FieldRef] {
        &[]
    }

    /// The parts of the file that are read for these events, if that is not all of it.
    fn bytes_of(&self, _events: &Range<u64>) -> Option<Vec<Range<u64>>> {
        None
    }
}

/// Consecutive events of one input, not yet decoded. There is at least one.
pub(crate) enum Piece {
    Text(Vec<text::Span>),
    #[cfg(feature = "parquet")]
    Rows(arrow::Rows),
}

impl Piece {
    fn events(&self) -> u64 {
        match self {
            Self::Text(spans) => spans.len() as u64,
            #[cfg(feature = "parquet")]
            Self::Rows(rows) => rows.range.len() as u64,
        }
    }
}
