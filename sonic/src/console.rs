//! Messages for people go to stderr, which drops their colour unless it is welcome.

use std::io::Write;

use sonic_schema::Diagnostic;

pub(crate) fn show(problem: &Diagnostic) {
    say(&problem.render(true));
}

pub(crate) fn say(text: &str) {
    // If stderr is closed, there is nowhere left to complain.
    _ = writeln!(anstream::stderr(), "{text}");
}
