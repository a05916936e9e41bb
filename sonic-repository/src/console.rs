//! Messages for people go to stderr, which drops their colour unless it is welcome.

use std::io::Write;

use sonic_schema::Diagnostic;

/// Draws an error or a warning.
pub fn show(problem: &Diagnostic) {
    say(&problem.render(true));
}

/// Prints a line.
pub fn say(text: &str) {
    // If stderr is closed, there is nowhere left to complain.
    _ = writeln!(anstream::stderr(), "{text}");
}
