//! Draws a diagnostic as rustc would.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::diagnostic::quoted;
use crate::{Diagnostic, Place, Severity};

/// The most of a line that is drawn on each side of a culprit's start, so that drawing costs the
/// same in any file.
const CONTEXT_BYTES: usize = 4096;

impl Diagnostic {
    /// Draws the message, each place as `PATH:LINE:COLUMN` above its source line, and the help.
    #[must_use]
    pub fn render(&self, colour: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut group = Group::with_title(level.primary_title(&self.message));
        let mut kind = AnnotationKind::Primary;
        for place in &self.places {
            group = with_place(group, place, kind);
            kind = AnnotationKind::Context;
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

/// Adds the line on which the place starts.
fn with_place<'a>(group: Group<'a>, place: &'a Place, kind: AnnotationKind) -> Group<'a> {
    let text = place.source.text();
    let path = place.source.path().display().to_string();
    let (line, column) = sonic_text::line_and_column(text, place.span.start);
    let start = text.floor_char_boundary(place.span.start);
    let before = text[..start].rsplit('\n').next().unwrap_or_default();
    let after = &text[start..text.floor_char_boundary(start + CONTEXT_BYTES)];
    let after = after.split(['\r', '\n']).next().unwrap_or_default();

    if text.is_empty() || before.len() > CONTEXT_BYTES {
        let origin = Origin::path(path).line(line).char_column(column);
        let excerpt =
            (!after.is_empty()).then(|| Level::NOTE.message(format!("at {}", quoted(after))));
        return group.element(origin).elements(excerpt);
    }
    let underlined = before.len()..before.len() + after.floor_char_boundary(place.span.len());
    let label = Some(place.label.as_str()).filter(|label| !label.is_empty());
    let snippet = Snippet::source(format!("{before}{after}\n"))
        .path(path)
        .line_start(line);
    group.element(snippet.annotation(kind.span(underlined).label(label)))
}
