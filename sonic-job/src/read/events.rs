//! The events of all inputs, one after another.

use std::collections::BTreeMap;
use std::sync::Arc;

use flate2::Crc;

use super::location::retrying;
use super::{BadFile, EventReader, InputFile, Location, Mark, Piece, ReadError, Result, Wanted};
use crate::event::Chooser;
use crate::keep::Keep;

pub(crate) struct Events {
    pub(super) inputs: Arc<[InputFile]>,
    pub(super) wanted: Arc<Wanted>,
    pub(super) current: usize,
    /// The current input, and how many of its events have been taken or passed over.
    open: Option<(Box<dyn EventReader>, u64)>,
    /// The job's share of the inputs before the current one.
    bytes_before: u64,
    /// How many of the job's events have been taken or passed over.
    passed: u64,
    piped: Crc,
    /// How many of the next events an earlier run has done.
    repeated: usize,
    /// The most events to take.
    limit: u64,
    /// The inputs that an earlier run has found bad, each with how many events it took from there.
    cut_short: BTreeMap<usize, u64>,
}

impl Events {
    pub(crate) fn new(inputs: Arc<[InputFile]>, wanted: Arc<Wanted>) -> Self {
        Self {
            inputs,
            wanted,
            current: 0,
            open: None,
            bytes_before: 0,
            passed: 0,
            piped: Crc::new(),
            repeated: 0,
            limit: u64::MAX,
            cut_short: BTreeMap::new(),
        }
    }

    pub(crate) fn at_most(self, limit: Option<u64>) -> Self {
        let limit = limit.unwrap_or(u64::MAX);
        Self { limit, ..self }
    }

    /// Ends these inputs where an earlier run did, even if they have been mended.
    pub(crate) fn leave_out(&mut self, files: &[BadFile]) {
        self.cut_short = files.iter().map(|bad| (bad.input, bad.events)).collect();
    }

    /// The current input, and how many of the job's events in it are done.
    pub(super) fn done_in_current(&self) -> (usize, u64) {
        let done =
            |(_, used): &(_, u64)| used.saturating_sub(self.inputs[self.current].events.start);
        (
            self.current,
            self.open.as_ref().map_or(0, done) + self.repeated as u64,
        )
    }

    /// The events of a host's array.
    pub(crate) fn of_array(reader: Box<dyn EventReader>, wanted: Arc<Wanted>) -> Self {
        Self {
            open: Some((reader, 0)),
            ..Self::new([InputFile::whole(Location::Array)].into(), wanted)
        }
    }

    pub(crate) fn keep(&self) -> &[Keep] {
        &self.wanted.keep
    }

    pub(crate) fn chooser(&self) -> Option<&Arc<dyn Chooser>> {
        self.wanted.event.chooser()
    }

    pub(crate) fn inputs(&self) -> Arc<[InputFile]> {
        Arc::clone(&self.inputs)
    }

    pub(crate) fn mark(&self) -> Mark {
        let used = self.open.as_ref().map_or(0, |(reader, _)| {
            let share = &self.inputs[self.current].bytes;
            reader.position().clamp(share.start, share.end) - share.start
        });
        Mark {
            position: self.bytes_before + used,
            piped_crc32: self.piped.sum(),
            into_piece: 0,
        }
    }

    /// Passes over what is left of the job's first `events` events. Gives `None` if there are fewer.
    pub(crate) fn skip_to(&mut self, events: u64) -> Result<Option<Mark>, ReadError> {
        while let more @ 1.. = events.saturating_sub(self.passed) {
            let skipped = self.advance(|reader, left, piped| {
                let skipped = reader.skip(more.min(left), piped)?;
                Ok((skipped > 0).then_some((skipped, ())))
            })?;
            if skipped.is_none() {
                return Ok(None);
            }
        }
        Ok(Some(self.mark()))
    }

    /// Goes back over the latest `events`, to the start of their piece. They are then read again,
    /// but only to make the same tasks as in the run that did them.
    pub(crate) fn repeat(&mut self, events: usize) -> Result<(), ReadError> {
        let (Some((reader, used)), 1..) = (&mut self.open, events) else {
            return Ok(());
        };
        let input = &self.inputs[self.current];
        let start = used.checked_sub(events as u64);
        let Some(start) = start.filter(|start| *start >= input.events.start) else {
            return Ok(());
        };
        if !reader.step_back(events) {
            if input.is_piped() {
                return Ok(());
            }
            let named = |error| input.location.explain(error);
            *reader = input.open(&self.wanted).map_err(named)?;
            reader.skip(start, &mut self.piped).map_err(named)?;
        }
        (*used, self.repeated) = (start, events);
        self.passed -= events as u64;
        Ok(())
    }

    /// How many of the first events of the piece that has just been taken are [repeated](Self::repeat).
    pub(super) fn take_repeated(&mut self, piece: &Piece) -> usize {
        let repeated =
            usize::try_from(piece.events()).map_or(self.repeated, |all| all.min(self.repeated));
        self.repeated -= repeated;
        repeated
    }

    pub(super) fn next(
        &mut self,
        most: u64,
        text: &mut Vec<u8>,
    ) -> Result<Option<Piece>, ReadError> {
        let piece = self.advance(|reader, left, piped| {
            let piece = reader.next(most.min(left), text, piped)?;
            Ok(piece.map(|piece| (piece.events(), piece)))
        })?;
        if let (Some(piece), Some(_)) = (&piece, self.chooser()) {
            let input = &self.inputs[self.current];
            let surveyed = input.survey_piece(piece, text, &self.wanted);
            surveyed.map_err(|error| input.location.explain(error))?;
        }
        Ok(piece)
    }

    /// Whether the next piece may have to be waited for.
    pub(super) fn may_wait(&self) -> bool {
        let mut next = self.inputs.iter().skip(self.current).take(2);
        next.any(InputFile::is_piped)
    }

    /// Takes a `step` in the first input that has events left, and counts those that it used. After
    /// a bad file, the next step is in the next input.
    fn advance<T>(&mut self, mut step: impl Step<T>) -> Result<Option<T>, ReadError> {
        let inputs = self.inputs();
        while let Some(input) = inputs
            .get(self.current)
            .filter(|_| self.passed < self.limit)
        {
            let stepped = match (self.cut_short.get(&self.current), &input.unreadable) {
                (Some(0), _) => Ok(None),
                (_, Some(why)) => Err(ReadError::Bad(input.as_bad(self.current, why.clone()))),
                _ => retrying(input.is_remote(), |is_retry| {
                    self.step_in(input, is_retry, &mut step)
                })
                .map_err(|error| input.explain(self.current, error)),
            };
            if let Ok(Some(_)) = stepped {
                return stepped;
            }
            self.bytes_before += input.bytes.end - input.bytes.start;
            (self.open, self.repeated) = (None, 0);
            self.current += 1;
            stepped?;
        }
        Ok(None)
    }

    /// With `reopens`, the input is opened anew at the same event.
    fn step_in<T>(
        &mut self,
        input: &InputFile,
        reopens: bool,
        step: &mut impl Step<T>,
    ) -> Result<Option<T>> {
        let (reader, used) = match &mut self.open {
            Some(open) if !reopens => open,
            other => {
                let start = other.as_ref().map_or(input.events.start, |(_, used)| *used);
                let mut reader = input.open(&self.wanted)?;
                let used = reader.skip(start, &mut self.piped)?;
                other.insert((reader, used))
            }
        };
        let cut = self.cut_short.get(&self.current);
        let end = cut.map_or(input.events.end, |events| {
            input.events.start.saturating_add(*events)
        });
        let left = end.saturating_sub(*used).min(self.limit - self.passed);
        if left > 0
            && let Some((events, value)) = step(&mut **reader, left, &mut self.piped)?
        {
            *used += events;
            self.passed += events;
            return Ok(Some(value));
        }
        if *used == 0 && left > 0 && !matches!(input.location, Location::Array) {
            // A failed export looks like this.
            tracing::warn!("{} has no events", input.location.name());
        }
        Ok(None)
    }
}

/// Uses at most so many of a reader's events, and tells how many. It gives `None` at the end.
trait Step<T>: FnMut(&mut dyn EventReader, u64, &mut Crc) -> Result<Option<(u64, T)>> {}

impl<T, F: FnMut(&mut dyn EventReader, u64, &mut Crc) -> Result<Option<(u64, T)>>> Step<T> for F {}
