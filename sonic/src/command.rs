//! Hands the arguments to the command that they name.

use std::ffi::OsString;

use clap::Parser;
use sonic_job::host::explain_usage;

use crate::bench::Bench;
use crate::call::Call;
use crate::run;

/// Runs, calls and load-tests any model, on Triton or with no server
#[derive(Parser)]
#[command(name = "sonic", version, disable_help_subcommand = true)]
enum Command {
    /// Run a model or a recipe on files of events
    #[command(disable_help_flag = true)]
    Run {
        // The job has its own flags and help.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Check a recipe against its model and a file's columns
    #[command(disable_help_flag = true)]
    Check {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Make one request, and print its outputs as one line of JSON
    Call(Call),
    /// Load a server, and report its throughput and latency
    Bench(Box<Bench>),
}

/// Runs the program with `args`, which start with its name, and gives the exit status.
pub fn main(args: impl IntoIterator<Item = OsString>) -> u8 {
    let args: Vec<_> = args.into_iter().collect();
    match Command::try_parse_from(&args) {
        Ok(Command::Run { args }) => run::main(args),
        Ok(Command::Check { args }) => run::check_command(None).run(args),
        Ok(Command::Call(call)) => call.main(),
        Ok(Command::Bench(bench)) => bench.main(),
        Err(error) => explain_usage(&error, &args),
    }
}
