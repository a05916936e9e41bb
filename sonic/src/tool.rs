//! How `call` and `bench` print and end.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use sonic_client::{BoxError, with_sources};
use sonic_job::host::tool::{Interrupted, ServerFlags};
use sonic_schema::Diagnostics;

use crate::console;

#[derive(Debug, thiserror::Error)]
#[error("cannot write the results")]
pub(crate) struct PrintError(#[source] io::Error);

/// Writes a line of results.
pub(crate) fn print(line: &str) -> Result<(), PrintError> {
    writeln!(io::stdout(), "{line}").map_err(PrintError)
}

/// Reports an error, and gives the exit status. Any token in `flags` or `paths` is taken out.
pub(crate) fn end<'a>(
    outcome: Result<(), BoxError>,
    flags: &'a ServerFlags,
    paths: impl Iterator<Item = &'a Path>,
) -> u8 {
    let Err(error) = outcome else {
        return 0;
    };
    if let Some(Interrupted(signal)) = error.downcast_ref() {
        console::say(&error.to_string());
        return 128 + signal;
    }
    if matches!(error.downcast_ref(), Some(PrintError(why)) if why.kind() == ErrorKind::BrokenPipe)
    {
        return 0;
    }
    let message = match error.downcast_ref::<Diagnostics>() {
        Some(problems) => problems.render(true),
        None => format!("error: {}", with_sources(&*error)),
    };
    console::say(&flags.scrub(message, paths));
    1
}
