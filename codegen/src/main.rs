//! The `sonic-codegen` program.

use std::process::ExitCode;

fn main() -> ExitCode {
    sonic_codegen::main(std::env::args_os(), None).into()
}
