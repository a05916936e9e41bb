//! The `sonic` program.

use std::process::ExitCode;

fn main() -> ExitCode {
    sonic::main(std::env::args_os()).into()
}
