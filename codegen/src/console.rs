//! Messages for people go to stderr, which drops their colour unless it is welcome.

use std::io::Write;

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

pub(crate) fn show(problem: &Diagnostic) {
    say(&problem.render(true));
}

pub(crate) fn say(text: &str) {
    // If stderr is closed, there is nowhere left to complain.
    _ = writeln!(anstream::stderr(), "{text}");
}
