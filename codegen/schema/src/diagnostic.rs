//! Problems as plain data.

use std::fmt;
use std::ops::Deref;

pub(crate) use sonic_text::{quoted, suggest};

use crate::{OptionKey, Source, Span};

/// How many errors, and how many warnings, one phase reports. More would help nobody, and finding
/// the line of each would make the time grow faster than the text.
const MAX_REPORTED: usize = 100;

/// Whether a problem stops the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The work stops.
    Error,
    /// The work goes on.
    Warning,
}

/// One problem. `Display` draws it without colour.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Whether the problem stops the work.
    pub severity: Severity,
    /// What is wrong, in one line.
    pub message: String,
    /// The culprit, then related places. Empty if no file is to blame.
    pub places: Vec<Place>,
    /// How to mend the problem.
    pub help: Option<String>,
    /// The option that caused the problem, if one did.
    pub option: Option<OptionKey>,
}

/// A part of a file that a [`Diagnostic`] points to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Place {
    /// The file.
    pub source: Source,
    /// The bytes to underline.
    pub span: Span,
    /// What to write beside the underline, if anything.
    pub label: String,
}

impl Diagnostic {
    /// An error with no place yet.
    pub fn error(message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            message: message.into(),
            places: Vec::new(),
            help: None,
            option: None,
        }
    }

    /// A warning with no place yet.
    pub fn warning(message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Warning,
            ..Self::error(message)
        }
    }

    /// Adds a place.
    #[must_use]
    pub fn at(self, source: &Source, span: Span) -> Self {
        self.labelled(source, span, "")
    }

    /// Adds a place, and words to write beside it.
    #[must_use]
    pub fn labelled(mut self, source: &Source, span: Span, label: impl Into<String>) -> Self {
        self.places.push(Place {
            source: source.clone(),
            span,
            label: label.into(),
        });
        self
    }

    /// Says how to mend the problem.
    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub(crate) fn caused_by(mut self, option: OptionKey) -> Self {
        self.option = Some(option);
        self
    }

    /// The culprit's line and column, both counted from 1.
    #[must_use]
    pub fn line_and_column(&self) -> Option<(usize, usize)> {
        let Place { source, span, .. } = self.places.first()?;
        Some(sonic_text::line_and_column(source.text(), span.start))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl std::error::Error for Diagnostic {}

/// The errors of one phase, in the order of the text. There is at least one.
#[derive(Clone)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub(crate) fn caused_by(self, option: OptionKey) -> Self {
        let errors = self.0.into_iter();
        Self(errors.map(|error| error.caused_by(option)).collect())
    }

    /// Draws every error, a blank line apart.
    #[must_use]
    pub fn render(&self, colour: bool) -> String {
        let mut drawn: Vec<_> = self.iter().map(|error| error.render(colour)).collect();
        if self.len() == MAX_REPORTED {
            drawn.push(format!("stopped after {MAX_REPORTED} errors"));
        }
        drawn.join("\n\n")
    }
}

impl Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(error: Diagnostic) -> Self {
        Self(vec![error])
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

/// Draws the errors too, because `Debug` is what `unwrap` and a failing `main` print.
impl fmt::Debug for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for Diagnostics {}

/// Gathers the problems of a phase.
#[derive(Default)]
pub struct Report {
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
}

impl Report {
    /// Adds an error or a warning.
    pub fn push(&mut self, problem: Diagnostic) {
        let list = match problem.severity {
            Severity::Error => &mut self.errors,
            Severity::Warning => &mut self.warnings,
        };
        if list.len() < MAX_REPORTED {
            list.push(problem);
        }
    }

    /// The value, or `None` once its error has been reported.
    pub(crate) fn check<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|error| self.push(error)).ok()
    }

    /// Whether more errors would be dropped.
    #[must_use]
    pub fn is_full(&self) -> bool {
        self.errors.len() >= MAX_REPORTED
    }

    /// Adds what another pass over the same text found, which may lie earlier in it.
    pub(crate) fn merge(&mut self, other: Self) {
        self.errors.extend(other.errors);
        self.warnings.extend(other.warnings);
    }

    /// The warnings, if there was no error.
    ///
    /// # Errors
    ///
    /// The errors, if there were any.
    pub fn finish(mut self) -> Result<Vec<Diagnostic>, Diagnostics> {
        if self.errors.is_empty() {
            return Ok(self.warnings);
        }
        self.errors
            .sort_by_key(|error| error.places.first().map(|place| place.span.start));
        self.errors.truncate(MAX_REPORTED);
        Err(Diagnostics(self.errors))
    }
}
