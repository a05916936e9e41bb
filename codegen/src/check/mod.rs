//! `sonic-codegen check`.

mod checksums;
mod network;
mod triton;

use std::io::Write;
use std::path::Path;

use sonic_schema::{Diagnostic, Diagnostics, Model};

use self::triton::Triton;
use crate::args::CheckArgs;
use crate::console::{self, count, shown};
use crate::error::{Error, Result};
use crate::load::Found;
use crate::repository;
use crate::server::Servers;

pub(crate) fn run(arguments: &CheckArgs, out: &mut impl Write) -> Result {
    let servers = Servers::new(&arguments.server, arguments.config.as_deref())?;
    let mut models = Vec::new();
    for path in &arguments.models {
        models.extend(repository::models(path)?);
        repository::strays(path).for_each(|stray| console::show(&triton::stray_folder(&stray)));
    }
    let mut triton = Triton::new(arguments, &models);

    let mut failed = 0;
    let mut printing = Ok(());
    for path in &models {
        let findings = Findings::of(path, arguments, &mut triton, &servers);
        findings.problems.iter().for_each(console::show);
        let verdict = if findings.problems.is_empty() {
            "ok"
        } else {
            "FAILED"
        };
        failed += usize::from(!findings.problems.is_empty());
        let failures = findings.failures.iter().map(|failure| failure.words());
        let notes = findings.notes.iter().map(String::as_str);
        let notes = match failures.chain(notes).collect::<Vec<_>>().as_slice() {
            [] => String::new(),
            notes => format!(" ({})", notes.join("; ")),
        };
        // The exit status is the verdict on every model, even if nobody reads the lines.
        let path = shown(path);
        printing = printing.and_then(|()| writeln!(out, "{verdict:6}  {path}{notes}"));
    }
    if failed > 0 {
        let models = count(models.len(), "model");
        return Err(Error::new(format!("{failed} of {models} failed the check")));
    }
    Ok(printing?)
}

/// A question that a model failed on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Failure {
    Absent,
    Refused,
    Untyped,
    Network,
    Batch,
    Checksum,
    Server,
}

impl Failure {
    fn words(self) -> &'static str {
        match self {
            Self::Absent => "it does not exist",
            Self::Refused => "Triton would refuse it",
            Self::Untyped => "it cannot be typed",
            Self::Network => "its network does not match",
            Self::Batch => "Triton would mix its events",
            Self::Checksum => "a checksum fails",
            Self::Server => "a server does not match",
        }
    }
}

/// What is wrong with one model, and what else is worth a word in its line.
#[derive(Default)]
struct Findings {
    problems: Vec<Diagnostic>,
    failures: Vec<Failure>,
    notes: Vec<String>,
}

impl Findings {
    fn of(path: &Path, arguments: &CheckArgs, triton: &mut Triton<'_>, servers: &Servers) -> Self {
        let mut findings = Self::default();
        triton.check(path, &mut findings);
        let reading = &arguments.reading;
        let found = Found::at(path, reading, arguments.types.pinned_version());
        let failure = if path.exists() {
            Failure::Untyped
        } else {
            Failure::Absent
        };
        let Some(found) = findings.take(failure, found) else {
            return findings;
        };
        if path.is_dir() {
            network::compare(&found.config, reading, &mut findings);
        }
        let Some(loaded) = findings.take(Failure::Network, found.complete(reading)) else {
            return findings;
        };
        if !loaded.networks.is_empty() {
            let note = "config completed from the network";
            findings.notes.push(note.to_owned());
        }
        let config = loaded.config;
        let model = findings.take(
            Failure::Untyped,
            Model::new(&config, &arguments.types.options(&config)),
        );
        checksums::verify(&config, &mut findings);
        for comparison in model.iter().flat_map(|model| servers.compare(model)) {
            let note = findings.take(Failure::Server, comparison);
            findings.notes.extend(note);
        }
        findings
    }

    /// The value, or `None` once its problems have been recorded.
    fn take<T>(&mut self, failure: Failure, result: Result<T, impl Into<Error>>) -> Option<T> {
        let known = self.problems.len();
        match result.map_err(Into::into) {
            Ok(value) => return Some(value),
            Err(Error::Problems(problems)) => self.add(&problems),
            Err(error) => self.problems.push(error.into_first()),
        }
        if self.problems.len() > known && !self.failures.contains(&failure) {
            self.failures.push(failure);
        }
        None
    }

    /// Triton's rules and the rules for typing overlap, but a mistake is shown once.
    fn add(&mut self, problems: &Diagnostics) {
        let key = |problem: &Diagnostic| {
            let place = problem.places.first().map(|place| place.span.clone());
            (problem.message.clone(), place)
        };
        let known: Vec<_> = self.problems.iter().map(key).collect();
        let new = problems
            .iter()
            .filter(|problem| !known.contains(&key(problem)));
        self.problems.extend(new.cloned());
    }
}
