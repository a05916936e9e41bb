//! The open files, and the checkpoints.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use flate2::{Crc, CrcWriter};

use super::state::{Prefix, Progress, State};
use super::{Lines, Outcome, Stop};
use crate::job::report::Console;

/// The least and the most time between checkpoints. Each waits for the disk, so they grow rarer.
const PAUSES: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(5));

/// A file that only grows, by whole lines. It is created when it is first written.
pub(super) struct Target {
    pub(super) path: PathBuf,
    file: Option<File>,
    bytes: u64,
    crc: Crc,
}

impl Target {
    /// Keeps all that the file has.
    pub(super) fn appending(path: &Path) -> Self {
        Self {
            path: path.into(),
            file: None,
            bytes: fs::metadata(path).map_or(0, |metadata| metadata.len()),
            crc: Crc::new(),
        }
    }

    /// Checks that the file starts with `prefix`, which is what [`cut`](Self::cut) will keep.
    pub(super) fn continuing(
        path: &Path,
        file: Option<File>,
        prefix: Prefix,
    ) -> Result<Self, String> {
        let name = path.display();
        let mut target = Self {
            file,
            bytes: 0,
            ..Self::appending(path)
        };
        if prefix.bytes > 0 {
            let mut sum = CrcWriter::new(io::sink());
            target.bytes = File::open(path)
                .and_then(|file| io::copy(&mut file.take(prefix.bytes), &mut sum))
                .map_err(|error| format!("cannot read {name}: {error}"))?;
            target.crc.combine(sum.crc());
        }
        if target.prefix() != prefix {
            return Err(format!("{name} has changed since the job wrote it"));
        }
        Ok(target)
    }

    /// Takes back whatever follows the bytes that are counted.
    pub(super) fn cut(&self) -> Result<(), String> {
        let is_longer = |metadata: fs::Metadata| metadata.is_file() && metadata.len() > self.bytes;
        if !fs::metadata(&self.path).is_ok_and(is_longer) {
            return Ok(());
        }
        (File::options().write(true).open(&self.path))
            .and_then(|file| file.set_len(self.bytes))
            .map_err(|error| self.failure(&error))
    }

    fn prefix(&self) -> Prefix {
        Prefix {
            bytes: self.bytes,
            crc32: self.crc.sum(),
        }
    }

    fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            unopened => {
                unopened.insert(File::options().append(true).create(true).open(&self.path)?)
            }
        };
        if let Err(error) = file.write_all(lines) {
            // A full disk leaves half a line.
            _ = self.cut();
            return Err(error);
        }
        self.bytes += lines.len() as u64;
        self.crc.update(lines);
        Ok(())
    }

    fn sync(&self) -> Result<(), String> {
        match self.file.as_ref().map(File::sync_data) {
            // Rejects may go to a device, which has nothing to sync.
            Some(Err(error)) if error.kind() != io::ErrorKind::InvalidInput => {
                Err(self.failure(&error))
            }
            _ => Ok(()),
        }
    }

    fn failure(&self, error: &io::Error) -> String {
        format!("cannot write {}: {error}", self.path.display())
    }
}

pub(super) struct Journal {
    /// As it is on disk.
    state: State,
    started: Instant,
    due: Instant,
}

impl Journal {
    pub(super) fn new(state: State) -> Self {
        let started = Instant::now();
        Self {
            state,
            started,
            due: started + PAUSES.0,
        }
    }
}

pub(in crate::job) struct Sink {
    /// `None` for stdout.
    out: Option<Target>,
    rejects: Option<Target>,
    journal: Option<Journal>,
    done: Progress,
    resumed: u64,
    shares_terminal: bool,
}

impl Sink {
    pub(super) fn new(
        out: Option<Target>,
        rejects: Option<Target>,
        journal: Option<Journal>,
    ) -> Self {
        let done = journal
            .as_ref()
            .map(|journal| journal.state.done)
            .unwrap_or_default();
        Self {
            out,
            rejects,
            journal,
            done,
            resumed: done.events.events(),
            shares_terminal: io::stdout().is_terminal(),
        }
    }

    /// Counts the events only once both files have their lines.
    pub(super) fn write(&mut self, lines: &Lines, console: &Console) -> Result<(), Stop> {
        let mut done = self.done;
        if let Some(rejects) = &mut self.rejects {
            let appended = rejects.append(&lines.rejects);
            appended.map_err(|error| Stop::Failed(rejects.failure(&error)))?;
            done.rejects = rejects.prefix();
        }
        let print = || io::stdout().write_all(&lines.results);
        let written = match &mut self.out {
            Some(out) => out.append(&lines.results).map(|()| done.out = out.prefix()),
            None if self.shares_terminal => console.suspend(print),
            None => print(),
        };
        written.map_err(|error| match &self.out {
            _ if error.kind() == io::ErrorKind::BrokenPipe => Stop::PipeClosed,
            Some(out) => Stop::Failed(out.failure(&error)),
            None => Stop::Failed(format!("cannot write the results: {error}")),
        })?;
        done.events.add(lines.tally);
        done.piped_crc32 = lines.reached.piped_crc32;
        self.done = done;
        Ok(())
    }

    /// Returns the time until it should be called again, if nothing is written before.
    pub(super) fn checkpoint_if_due(&mut self) -> Result<Duration, Stop> {
        let Some(journal) = &self.journal else {
            return Ok(Duration::MAX);
        };
        let wait = journal.due.saturating_duration_since(Instant::now());
        if !wait.is_zero() {
            return Ok(wait);
        }
        self.checkpoint().map_err(Stop::Failed)?;
        Ok(Duration::MAX)
    }

    fn checkpoint(&mut self) -> Result<(), String> {
        let (Some(journal), Some(out)) = (&mut self.journal, &self.out) else {
            return Ok(());
        };
        if journal.state.done.events.events() == self.done.events.events() {
            return Ok(());
        }
        let begun = Instant::now();
        self.rejects
            .iter()
            .chain([out])
            .try_for_each(Target::sync)?;
        journal.state.done = self.done;
        journal.state.save(&out.path)?;
        let pause = (journal.started.elapsed() / 4).max(begun.elapsed() * 10);
        journal.due = Instant::now() + pause.clamp(PAUSES.0, PAUSES.1);
        Ok(())
    }

    pub(super) fn close(mut self, stop: Option<Stop>) -> Outcome {
        let unsaved = self.checkpoint().err().map(Stop::Failed);
        let total = self.done.events;
        Outcome {
            stop: stop.or(unsaved).unwrap_or(Stop::Finished),
            total,
            resumed: self.resumed,
            rejects: self
                .rejects
                .filter(|_| total.rejected > 0)
                .map(|rejects| rejects.path),
            resumable: self.journal.and(self.out).map(|out| out.path),
        }
    }
}
