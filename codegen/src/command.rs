//! Hands the arguments to the command that they name.

use std::ffi::OsString;
use std::io::{self, Write};

use crate::args::{Arguments, Command};
use crate::error::Result;
use crate::{against, bindings, check, console, convert, inspect, scaffold};

/// Runs the program with `args`, which start with its name, and gives the exit status.
///
/// `installed_from` is the git URL and the commit, if an installer other than cargo knows them.
pub fn main(
    args: impl IntoIterator<Item = OsString>,
    installed_from: Option<(String, String)>,
) -> u8 {
    let mut arguments = Arguments::read(args);
    arguments.scaffold.runtime.installed_from = installed_from;
    match run(&arguments, &mut io::stdout().lock()) {
        Err(error) if !error.is_closed_pipe() => {
            console::report(&error);
            1
        }
        _ => 0,
    }
}

/// Runs a command, which writes its results to `out` and its warnings to stderr.
fn run(arguments: &Arguments, out: &mut impl Write) -> Result {
    match &arguments.command {
        None => scaffold::run(&arguments.model, &arguments.scaffold, out),
        Some(Command::Bindings(arguments)) => bindings::run(arguments, out),
        Some(Command::Inspect(arguments)) => inspect::run(arguments, out),
        Some(Command::Check(arguments)) => match &arguments.against {
            Some(old) => against::run(arguments, old, out),
            None => check::run(arguments, out),
        },
        Some(Command::Convert { converter }) => convert::run(converter, io::stdin(), out),
    }
}
