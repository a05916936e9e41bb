//! Messages for people. They go to stderr, which drops their colour unless it is welcome.

use std::io::Write;
use std::path::Path;

use sonic_schema::Diagnostic;
pub(crate) use sonic_text::printable;

use crate::error::Error;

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

/// A path as a message shows it.
pub(crate) fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// "1 model", "2 models".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
