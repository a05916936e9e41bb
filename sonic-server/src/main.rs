//! The `sonic-server` program.

use std::process::ExitCode;

fn main() -> ExitCode {
    sonic_server::main(std::env::args_os()).into()
}
