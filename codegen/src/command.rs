//! Hands the arguments to the command that they name.

use std::io::{self, Write};

use crate::args::{Arguments, Command};
use crate::error::Result;
use crate::{bindings, check, convert, inspect, scaffold};

/// Runs a command, which writes its results to `out` and its warnings to stderr.
///
/// # Errors
///
/// If the command fails, or `out` takes no more.
pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result {
    match &arguments.command {
        None => scaffold::run(&arguments.model, &arguments.scaffold, out),
        Some(Command::Bindings(arguments)) => bindings::run(arguments, out),
        Some(Command::Inspect(arguments)) => inspect::run(arguments, out),
        Some(Command::Check(arguments)) => check::run(arguments, out),
        Some(Command::Convert { converter }) => convert::run(converter, io::stdin(), out),
    }
}
