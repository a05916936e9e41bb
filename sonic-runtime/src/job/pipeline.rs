//! Keeps many events in flight, and hands their lines to the writer in input order.

use std::borrow::Cow;
use std::pin::pin;

use futures_util::stream::{self, Stream, StreamExt};
use serde::Serialize;

use super::read::{Chunk, Input, Origin, Parsed, primed};
use super::write::{Lines, Stop, Writer};
use crate::client::with_sources;
use crate::{Error, Result};

/// The most events whose lines go to the writer at once.
const EVENTS_PER_WRITE: usize = 1024;

pub(super) struct Pipeline<'a> {
    pub(super) inputs: &'a [Input],
    pub(super) skip_bad_events: bool,
    /// How many events are in flight.
    pub(super) window: usize,
}

/// A line of the rejects file.
#[derive(Serialize)]
struct Reject<'a> {
    file: Cow<'a, str>,
    line: u64,
    reason: &'a str,
    /// As text, since it may not be JSON.
    event: Cow<'a, str>,
}

impl Pipeline<'_> {
    pub(super) async fn run<Event, Line: Serialize>(
        &self,
        chunks: impl Stream<Item = Chunk<Event>>,
        process: impl AsyncFn(&Event) -> Result<Option<Line>>,
        writer: &Writer,
    ) -> Stop {
        let process = &process;
        let results = primed(chunks, self.window)
            .await
            .flat_map(stream::iter)
            // A slow reader of the results holds up new events, but never those that are out.
            .then(|next| async {
                writer.reserve().await;
                next
            })
            .map(|next| async move {
                let Parsed { event, origin } = next?;
                let result = match event {
                    Ok(event) => process(&event).await,
                    Err(error) => Err(error),
                };
                Ok((origin, result))
            })
            .buffered(self.window)
            .ready_chunks(EVENTS_PER_WRITE);

        let mut results = pin!(results);
        while let Some(ready) = results.next().await {
            let mut lines = Lines::default();
            let added = ready.into_iter().try_for_each(|next: Result<_, String>| {
                let (origin, result) = next?;
                self.add(&origin, result, &mut lines)
            });
            writer.send(lines);
            if let Err(reason) = added {
                return Stop::Failed(reason);
            }
        }
        Stop::Finished
    }

    fn add<Line: Serialize>(
        &self,
        origin: &Origin,
        result: Result<Option<Line>>,
        lines: &mut Lines,
    ) -> Result<(), String> {
        let write = |line: Line| append(&mut lines.results, &line).map_err(Error::event);
        match result.and_then(|line| line.map(write).transpose()) {
            Ok(Some(())) => lines.tally.written += 1,
            Ok(None) => lines.tally.dropped += 1,
            Err(error) => {
                let (input, reason) = (&self.inputs[origin.input], with_sources(&error));
                if !(self.skip_bad_events && error.is_event_specific()) {
                    return Err(format!("{}: {reason}", origin.place(input)));
                }
                let reject = Reject {
                    file: input.name(),
                    line: origin.line(),
                    reason: &reason,
                    event: String::from_utf8_lossy(&origin.text),
                };
                append(&mut lines.rejects, &reject).map_err(|error| error.to_string())?;
                lines.tally.rejected += 1;
            }
        }
        lines.reached = origin.mark;
        Ok(())
    }
}

/// Appends a whole line or nothing.
fn append(lines: &mut Vec<u8>, value: &impl Serialize) -> serde_json::Result<()> {
    let start = lines.len();
    serde_json::to_writer(&mut *lines, value).inspect_err(|_| lines.truncate(start))?;
    lines.push(b'\n');
    Ok(())
}
