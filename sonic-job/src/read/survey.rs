//! Shows the start of a text, which has no schema, to an event that chooses its columns.

use std::iter;

use flate2::Crc;

use super::text::Span;
use super::{EventReader, InputFile, PIECE_EVENTS, Piece, Result, Wanted};
use crate::event::TextStart;
use crate::json;

impl InputFile {
    /// Surveys a file that has just been opened, and is not read on from there.
    pub(super) fn survey(&self, reader: &mut dyn EventReader, wanted: &Wanted) -> Result<()> {
        if wanted.event.chooser().is_none() || !reader.is_text() {
            return Ok(());
        }
        // A file that breaks off is reported when the job gets there.
        let mut pieces = iter::from_fn(|| {
            let mut text = Vec::new();
            match reader.next(PIECE_EVENTS, &mut text, &mut Crc::new()) {
                Ok(Some(Piece::Text(spans))) => Some((spans, text)),
                _ => None,
            }
        })
        .fuse()
        .peekable();
        let header = pieces.peek().and_then(|(spans, _)| header(spans));
        let mut events =
            pieces.flat_map(|(spans, text)| as_json(&spans, &text).collect::<Vec<_>>());
        self.settle(&mut events, header, wanted)
    }

    /// Surveys a pipe by the first piece that has a sound event.
    pub(super) fn survey_piece(&self, piece: &Piece, text: &[u8], wanted: &Wanted) -> Result<()> {
        match piece {
            Piece::Text(spans) if self.is_piped() && self.fit.get().is_none() => {
                self.settle(&mut as_json(spans, text), header(spans), wanted)
            }
            _ => Ok(()),
        }
    }

    fn settle(
        &self,
        events: &mut dyn Iterator<Item = String>,
        header: Option<Vec<String>>,
        wanted: &Wanted,
    ) -> Result<()> {
        let Some(chooser) = wanted.event.chooser() else {
            return Ok(());
        };
        let start = TextStart {
            events,
            header,
            is_piped: self.is_piped(),
        };
        if let Some(fit) = chooser.survey(start)? {
            _ = self.fit.set(fit);
        }
        Ok(())
    }
}

fn header(spans: &[Span]) -> Option<Vec<String>> {
    Some(spans.first()?.row.as_ref()?.names().to_vec())
}

fn as_json(spans: &[Span], text: &[u8]) -> impl Iterator<Item = String> {
    let whole = spans.iter().filter(|span| !span.too_long);
    whole.filter_map(|span| match &span.row {
        Some(row) => row.json().ok(),
        None => json::text(&text[span.range.clone()]).ok().map(Into::into),
    })
}
