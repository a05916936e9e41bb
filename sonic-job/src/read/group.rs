//! Makes tasks of several events, which then share a request.
//!
//! A result's last bits may depend on what else was in its request. So a task ends only where the
//! input says: a reader ends a piece by what it has read since the piece began, and the piece is
//! cut into tasks by count. A resumed job starts again with the piece in which it stopped.

use std::ops::Range;
use std::sync::Arc;

use sonic_client::Result;

use super::arrow::Rows;
use super::decode::{Decoder, Tasks};
use super::envelope::{Envelopes, RowEnvelopes, Unit};
use super::{Piece, Spot, Task};
use crate::columnar::Table;
use crate::event::{Fit, Seed};

/// The events of one task, as their format gives them.
pub(crate) enum Decoded<Event> {
    /// Events of text, each of which has been read by itself, and what the text's start has shown.
    Each(Vec<Result<Event>>, Option<Fit>),
    Rows(Arc<Table>, Range<usize>),
}

/// The work of a task of several events.
pub(crate) struct Group<Events> {
    pub(crate) events: Events,
    pub(crate) spots: Spots,
    /// How many of the first events an earlier run has done. They are here only so that the others
    /// have the same company as they had then, and get no answer.
    pub(crate) repeated: usize,
}

/// Where the events of a task start.
#[derive(Clone)]
pub(crate) enum Spots {
    Each(Arc<[Spot]>),
    /// The rows of a table, from this one on.
    Rows(Spot),
}

impl Spots {
    pub(crate) fn of(&self, event: usize) -> Spot {
        match self {
            Self::Each(all) => all[event],
            Self::Rows(first) => first.after(event),
        }
    }
}

impl Decoder<'_> {
    /// Makes a task of each `most` events, whose work is a [`Group`] of what `gather` gives.
    pub(crate) fn together<Event: Send + 'static, Events: Send + 'static>(
        &self,
        piece: Piece,
        most: usize,
        seed: impl Seed<Event>,
        gather: impl Fn(Decoded<Event>) -> Events,
    ) -> Tasks {
        if let Piece::Rows(rows) = piece {
            return self.rows_together(rows, most, gather);
        }
        let len = usize::try_from(piece.events()).unwrap_or(usize::MAX);
        let (mut envelopes, mut events, mut failure) = (Vec::new(), Vec::new(), None);
        for task in self.each(piece, seed) {
            let Ok(task) = task.map_err(|error| failure = Some(error)) else {
                break;
            };
            envelopes.extend(task.envelopes.into_each());
            events.push(*task.work.downcast().expect("`each` has made the work"));
        }
        // A pipe's piece is whatever has arrived, and waiting for more would hold results back.
        let most = if self.inputs[self.input].is_piped() {
            1
        } else {
            most
        };
        for (envelope, done) in envelopes.iter_mut().zip(1..len).filter(|_| most > 1) {
            envelope.mark.into_piece = done;
        }
        let (_core, mut tasks) = (self.cores.take(), Tasks::new());
        let (mut envelopes, mut events) = (envelopes.into_iter(), events.into_iter());
        for start in (0..len).step_by(most) {
            let mut own: Vec<_> = envelopes.by_ref().take(most).collect();
            let fit = self.inputs[self.input].fit.get().cloned();
            let group = Group {
                events: gather(Decoded::Each(events.by_ref().take(most).collect(), fit)),
                spots: Spots::Each(own.iter().map(|envelope| envelope.spot).collect()),
                repeated: self.repeated.saturating_sub(start).min(own.len()),
            };
            own.drain(..group.repeated);
            if !own.is_empty() {
                tasks.push(Ok(Task {
                    envelopes: Envelopes::Each(own),
                    work: Box::new(group),
                }));
            }
        }
        tasks.extend(failure.map(Err));
        tasks
    }

    fn rows_together<Event, Events: Send + 'static>(
        &self,
        piece: Rows,
        most: usize,
        gather: impl Fn(Decoded<Event>) -> Events,
    ) -> Tasks {
        let (all, input, unit) = (piece.range.clone(), self.input, Unit::Row);
        let line = piece.before + 1;
        let spot = |row: usize| Spot { input, line, unit }.after(row - all.start);
        let table = match self.table(piece) {
            Ok(table) => table,
            Err(error) => return vec![Err(error)],
        };
        let _core = self.cores.take();
        let task = |start: usize| {
            let end = all.end.min(start + most);
            let first = start.max(all.start + self.repeated);
            (first < end).then(|| Task {
                envelopes: Envelopes::Rows(RowEnvelopes {
                    table: Arc::clone(&table),
                    rows: first..end,
                    first: spot(first),
                    mark: self.mark,
                    piece: (most > 1).then(|| all.clone()),
                    keep_originals: self.keep_originals,
                    memory: self.memory.clone(),
                }),
                work: Box::new(Group {
                    events: gather(Decoded::Rows(Arc::clone(&table), start..end)),
                    spots: Spots::Rows(spot(start)),
                    repeated: first - start,
                }),
            })
        };
        all.clone().step_by(most).filter_map(task).map(Ok).collect()
    }
}
