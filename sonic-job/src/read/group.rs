//! Makes tasks of several events, which then share a request.
//!
//! A result's last bits may depend on what else was in its request. So a task ends only where the
//! input says: a reader ends a piece by what it has read since the piece began, and the piece is
//! cut into tasks by count. A resumed job starts again with the piece in which it stopped.

use std::ops::Range;
use std::sync::Arc;

use sonic_client::Result;

use super::decode::{Decoder, Tasks};
use super::{Envelope, Piece, Spot, Task};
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
    pub(crate) spots: Vec<Spot>,
    /// How many of the first events an earlier run has done. They are here only so that the others
    /// have the same company as they had then, and get no answer.
    pub(crate) repeated: usize,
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
        let len = usize::try_from(piece.events()).unwrap_or(usize::MAX);
        if let Piece::Rows(rows) = piece {
            let (range, before) = (rows.range.clone(), rows.before);
            let table = match self.table(rows) {
                Ok(table) => table,
                Err(error) => return vec![Err(error)],
            };
            let _core = self.cores.take();
            let envelopes = self.row_envelopes(&table, range.clone(), before);
            return self.cut(envelopes, len, most, |own| {
                let rows = range.start + own.start..range.start + own.end;
                gather(Decoded::Rows(Arc::clone(&table), rows))
            });
        }

        let (mut envelopes, mut events, mut failure) = (Vec::new(), Vec::new(), None);
        for task in self.each(piece, seed) {
            let Ok(task) = task.map_err(|error| failure = Some(error)) else {
                break;
            };
            envelopes.extend(task.envelopes);
            events.push(*task.work.downcast().expect("`each` has made the work"));
        }
        // A pipe's piece is whatever has arrived, and waiting for more would hold results back.
        let most = if self.inputs[self.input].is_piped() {
            1
        } else {
            most
        };
        let (_core, mut events) = (self.cores.take(), events.into_iter());
        let mut tasks = self.cut(envelopes.into_iter(), len, most, |own| {
            let fit = self.inputs[self.input].fit.get().cloned();
            gather(Decoded::Each(
                events.by_ref().take(own.len()).collect(),
                fit,
            ))
        });
        tasks.extend(failure.map(Err));
        tasks
    }

    /// `events` gives each task's events in turn, from their places in a piece of `len`.
    fn cut<Events: Send + 'static>(
        &self,
        mut envelopes: impl Iterator<Item = Envelope>,
        len: usize,
        most: usize,
        mut events: impl FnMut(Range<usize>) -> Events,
    ) -> Tasks {
        let mut tasks = Tasks::new();
        for start in (0..len).step_by(most) {
            let mut own: Vec<_> = envelopes.by_ref().take(most).collect();
            for (envelope, done) in own.iter_mut().zip(start + 1..len).filter(|_| most > 1) {
                envelope.mark.into_piece = done;
            }
            let group = Group {
                events: events(start..start + own.len()),
                spots: own.iter().map(|envelope| envelope.spot).collect(),
                repeated: self.repeated.saturating_sub(start).min(own.len()),
            };
            own.drain(..group.repeated);
            if !own.is_empty() {
                tasks.push(Ok(Task {
                    envelopes: own,
                    work: Box::new(group),
                }));
            }
        }
        tasks
    }
}
