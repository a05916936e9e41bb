//! Results as JSON Lines.

use std::io::{self, IsTerminal, Write};

use serde::Serialize;

use super::Stop;
use super::sink::{Row, Sink};
use super::state::Prefix;
use super::target::Target;
use crate::keep::Keep;
use crate::product::Datum;
use crate::report::Console;
use sonic_client::Cores;

pub(super) struct JsonLines {
    /// `None` for stdout.
    file: Option<Target>,
    keep: Vec<Keep>,
    /// Set if its bar is on the terminal that the results go to.
    console: Option<Console>,
    cores: Cores,
}

impl JsonLines {
    pub(super) fn new(
        file: Option<Target>,
        keep: &[Keep],
        console: &Console,
        cores: &Cores,
    ) -> Self {
        Self {
            file,
            keep: keep.to_vec(),
            console: io::stdout().is_terminal().then(|| console.clone()),
            cores: cores.clone(),
        }
    }

    fn lines(&self, rows: Vec<Row>) -> Result<Vec<u8>, String> {
        let (_core, mut lines) = (self.cores.take(), Vec::new());
        for Row { kept, mut product } in rows {
            if !self.keep.is_empty() {
                let mut all = Vec::new();
                for (index, Keep { name, column }) in self.keep.iter().enumerate() {
                    let value = kept
                        .value(index)
                        .map_err(|why| format!("cannot keep `{column}` in JSON: {why}"))?;
                    all.push((name.clone().into(), value));
                }
                all.extend(product.into_members());
                product = Datum::Record(all);
            }
            append_line(&mut lines, &product);
        }
        Ok(lines)
    }
}

pub(crate) fn append_line(lines: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(&mut *lines, value).expect("our own types have a JSON form");
    lines.push(b'\n');
}

impl Sink for JsonLines {
    fn write(&mut self, rows: Vec<Row>) -> Result<(), Stop> {
        let lines = self.lines(rows).map_err(Stop::Failed)?;
        let print = || io::stdout().write_all(&lines);
        let written = match (&mut self.file, &self.console) {
            (Some(file), _) => file.append(&lines),
            (None, Some(console)) => console.suspend(print),
            (None, None) => print(),
        };
        written.map_err(|error| match &self.file {
            Some(file) => Stop::Failed(file.failure(&error)),
            // A shell sees what becomes of stdout's reader, but not of one that `--out` names.
            None if error.kind() == io::ErrorKind::BrokenPipe => Stop::PipeClosed,
            None => Stop::Failed(format!("cannot write the results: {error}")),
        })
    }

    fn check_delivery(&self) -> Result<(), String> {
        self.file.as_ref().map_or(Ok(()), Target::check_delivery)
    }

    fn commit(&mut self) -> Result<Prefix, String> {
        self.file
            .as_ref()
            .map_or(Ok(Prefix::default()), Target::commit)
    }
}
