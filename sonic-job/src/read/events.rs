//! The events of all inputs, one after another.

use std::sync::Arc;

use flate2::Crc;

use super::{EventReader, InputFile, Location, Mark, Piece, ReadError, Result, Wanted};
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
        }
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
            *reader = input.location.open(&self.wanted).map_err(named)?;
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

    /// Takes a `step` in the first input that has events left, and counts those that it used.
    fn advance<T>(
        &mut self,
        mut step: impl FnMut(&mut dyn EventReader, u64, &mut Crc) -> Result<Option<(u64, T)>>,
    ) -> Result<Option<T>, ReadError> {
        while let Some(input) = self.inputs.get(self.current) {
            let named = |error| input.location.explain(error);
            let (reader, used) = match &mut self.open {
                Some(open) => open,
                unopened => {
                    let mut reader = input.location.open(&self.wanted).map_err(named)?;
                    let used = reader.skip(input.events.start, &mut self.piped);
                    unopened.insert((reader, used.map_err(named)?))
                }
            };
            let left = input.events.end - *used;
            if left > 0
                && let Some((events, value)) =
                    step(&mut **reader, left, &mut self.piped).map_err(named)?
            {
                *used += events;
                self.passed += events;
                return Ok(Some(value));
            }
            if *used == 0 && left > 0 && !matches!(input.location, Location::Array) {
                // A failed export looks like this.
                tracing::warn!("{} has no events", input.location.name());
            }
            self.bytes_before += input.bytes.end - input.bytes.start;
            self.open = None;
            self.current += 1;
        }
        Ok(None)
    }
}
