//! Generates typed Triton clients from `config.pbtxt`.
//!
//! ```sh
//! sonic-codegen models/deepmet --out deepmet-producer
//! cd deepmet-producer && cargo run
//! ```

mod args;
mod bindings;
mod check;
mod console;
mod convert;
mod cpp;
mod error;
mod inspect;
mod load;
mod metadata;
mod network;
mod repository;
mod scaffold;
mod server;

use std::io;
use std::process::ExitCode;

use crate::args::{Arguments, Command};

fn main() -> ExitCode {
    let arguments = Arguments::read();
    let out = &mut io::stdout().lock();
    let result = match &arguments.command {
        None => scaffold::run(&arguments.model, &arguments.scaffold, out),
        Some(Command::Bindings(arguments)) => bindings::run(arguments, out),
        Some(Command::Inspect(arguments)) => inspect::run(arguments, out),
        Some(Command::Check(arguments)) => check::run(arguments, out),
        Some(Command::Convert { converter }) => convert::run(converter, io::stdin(), out),
    };
    match result {
        Err(error) if !error.is_closed_pipe() => {
            console::report(&error);
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
