//! Hands the arguments to the command that they name.

use std::ffi::OsString;

use clap::Parser;

/// Runs, calls and load-tests any model, on Triton or with no server
#[derive(Parser)]
#[command(name = "sonic", version, disable_help_subcommand = true)]
enum Command {}

/// Runs the program with `args`, which start with its name, and gives the exit status.
pub fn main(args: impl IntoIterator<Item = OsString>) -> u8 {
    match Command::parse_from(args) {}
}
