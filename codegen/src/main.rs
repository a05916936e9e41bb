//! The `sonic-codegen` program.

use std::io;
use std::process::ExitCode;

use sonic_codegen::Arguments;

fn main() -> ExitCode {
    match sonic_codegen::run(&Arguments::read(), &mut io::stdout().lock()) {
        Err(error) if !error.is_closed_pipe() => {
            sonic_codegen::report(&error);
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
