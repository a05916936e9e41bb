//! A difference between the model that a client was made for and the one that it meets.

use std::fmt::Display;

use super::codec::expected;

/// What a change does to a plain client of the old model, such as Triton's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breaks {
    /// The server refuses some of its requests.
    Requests,
    /// Replies may have a type or a shape that it does not expect.
    Replies,
    /// Its calls succeed, but the results differ or mean something else.
    Results,
}

/// One difference between two models.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// What has changed, such as ``input `x` ``.
    pub subject: String,
    /// How it has changed.
    pub summary: String,
    /// `None` if the change is harmless.
    pub breaks: Option<Breaks>,
    /// Why this crate's client refuses a server that has the change, unless it does not.
    pub refusal: Option<String>,
}

impl Change {
    /// A change that this crate's client goes on with, because it adapts or because it cannot see it.
    pub fn new(subject: &str, summary: impl Into<String>, breaks: Option<Breaks>) -> Self {
        Self {
            subject: subject.to_owned(),
            summary: summary.into(),
            breaks,
            refusal: None,
        }
    }

    pub(super) fn refused(
        subject: &str,
        summary: impl Into<String>,
        breaks: Breaks,
        refusal: impl Into<String>,
    ) -> Self {
        Self {
            refusal: Some(refusal.into()),
            ..Self::new(subject, summary, Some(breaks))
        }
    }

    /// A change of one value, which is refused if it `breaks` anything.
    pub(super) fn of_value(
        subject: &str,
        (was, now): (impl Display, impl Display),
        breaks: Option<Breaks>,
    ) -> Self {
        Self {
            refusal: breaks.map(|_| expected(&was, &now)),
            ..Self::new(subject, format!("{was} is now {now}"), breaks)
        }
    }
}
