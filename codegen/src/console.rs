//! Messages for people. They go to stderr, which drops their colour unless it is welcome.

use std::io::Write;

use sonic_schema::Diagnostic;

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

/// Text from a config or a server on one line, with nothing in it that a terminal would act on.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        match c {
            '"' | '\'' | '\\' => shown.push(c),
            _ => shown.extend(c.escape_debug()),
        }
    }
    shown
}

/// "1 model", "2 models".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
