//! Messages for people, which go to stderr.

pub(crate) use sonic_repository::console::{say, show};
use sonic_schema::Diagnostic;
pub(crate) use sonic_text::{printable, shown};

use crate::error::Error;

/// Says why a command failed.
pub(crate) fn report(error: &Error) {
    match error {
        Error::Problems(problems) => say(&problems.render(true)),
        Error::Output(error) => show(&Diagnostic::error(format!(
            "cannot write to standard output: {error}"
        ))),
    }
}
