//! Draws a diagnostic as rustc would.

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::{Diagnostic, Place, Severity};

/// How many bytes of a long line are shown on each side of a culprit's start.
const CONTEXT_BYTES: usize = 100;

impl Diagnostic {
    /// Draws the message, each place as `PATH:LINE:COLUMN` above its source line, and the help.
    #[must_use]
    pub fn render(&self, colour: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut group = Group::with_title(level.primary_title(&self.message));
        for (index, place) in self.places.iter().enumerate() {
            let (line, column) = place.source.line_and_column(place.span.start);
            let path = place.source.path().display().to_string();
            group = group.element(Origin::path(path).line(line).char_column(column));
            if !place.source.text().is_empty() {
                let kind = match index {
                    0 => AnnotationKind::Primary,
                    _ => AnnotationKind::Context,
                };
                group = group.element(excerpt(place, kind).line_start(line));
            }
        }
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(help));
        }
        let renderer = if colour {
            Renderer::styled()
        } else {
            Renderer::plain()
        };
        renderer.render(&[group])
    }
}

/// The line on which the place starts, cut short so that drawing costs the same in any file.
fn excerpt(place: &Place, kind: AnnotationKind) -> Snippet<'_, Annotation<'_>> {
    let text = place.source.text();
    let start = text.floor_char_boundary(place.span.start);
    let before = &text[text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES))..start];
    let before = before.rsplit('\n').next().unwrap_or_default();
    let after = &text[start..text.floor_char_boundary(start + CONTEXT_BYTES)];
    let after = after.split(['\r', '\n']).next().unwrap_or_default();
    let underlined = before.len()..before.len() + after.floor_char_boundary(place.span.len());
    let label = Some(place.label.as_str()).filter(|label| !label.is_empty());
    Snippet::source(format!("{before}{after}\n")).annotation(kind.span(underlined).label(label))
}
