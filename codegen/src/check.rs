//! `sonic-codegen check`.

use std::io::Write;
use std::path::Path;

use sonic_repository::network::{self, Fit, Reading};
use sonic_repository::{Found, Triton, has_versions};
use sonic_schema::{CONFIG_FILE, Config, Diagnostic, Model, is_onnx_file};
use sonic_text::{count, shown};

use crate::args::CheckArgs;
use crate::console;
use crate::error::{Error, Result};
use crate::server::Servers;

pub(crate) fn run(arguments: &CheckArgs, out: &mut impl Write) -> Result {
    let servers = Servers::new(&arguments.server, arguments.config.as_deref())?;
    let mut models = Vec::new();
    for path in &arguments.models {
        models.extend(sonic_repository::models(path)?);
        sonic_repository::strays(path).for_each(|warning| console::show(&warning));
    }
    let mut triton = Triton::new(&models, Reading::from(&arguments.reading));

    let mut failed = 0;
    let mut printing = Ok(());
    for path in &models {
        let mut findings = Findings::default();
        findings.check_loading(path, arguments, &mut triton);
        findings.check_use(path, arguments, &servers);
        findings.problems.iter().for_each(console::show);
        let is_sound = findings.problems.is_empty();
        let verdict = if is_sound { "ok" } else { "FAILED" };
        failed += usize::from(!is_sound);
        let failures = findings.failed.iter().map(|question| question.failure());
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

/// A question that a model can fail on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Question {
    Existence,
    Loading,
    Typing,
    Network,
    Batch,
    Checksum,
    Server,
}

impl Question {
    fn failure(self) -> &'static str {
        match self {
            Self::Existence => "it does not exist",
            Self::Loading => "Triton would refuse it",
            Self::Typing => "it cannot be typed",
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
    failed: Vec<Question>,
    notes: Vec<String>,
}

impl Findings {
    /// Judges a model's folder with all that is in it, or a config file by itself.
    fn check_loading(&mut self, path: &Path, arguments: &CheckArgs, triton: &mut Triton<'_>) {
        let config_file = match path {
            _ if path.is_dir() => path.join(CONFIG_FILE),
            _ if path.exists() => path.to_owned(),
            _ => return,
        };
        let has_versions = has_versions(path);
        if is_onnx_file(&config_file) || !(has_versions || config_file.exists()) {
            return self.notes.push("network only".to_owned());
        }
        // A client keeps a copy of the config alone, and the server that it names has the rest.
        let is_copy = !has_versions && (!arguments.server.is_empty() || arguments.config.is_some());
        let verdict = triton.verdict(config_file, path.is_dir() && !is_copy);
        let warnings = self.take(Question::Loading, verdict.outcome.clone());
        warnings.iter().flatten().for_each(console::show);
        self.notes.extend_from_slice(&verdict.notes);
    }

    /// Goes the way of a client, as far as the model allows.
    fn check_use(&mut self, path: &Path, arguments: &CheckArgs, servers: &Servers) -> Option<()> {
        let (reading, types) = (Reading::from(&arguments.reading), &arguments.types);
        let question = if path.exists() {
            Question::Typing
        } else {
            Question::Existence
        };
        let found = self.take(question, Found::at(path, reading, types.pinned_version()))?;
        if path.is_dir() {
            self.check_networks(&found.config, reading);
        }
        let loaded = self.take(Question::Network, found.complete(reading))?;
        if !loaded.networks.is_empty() {
            let note = "config completed from the network";
            self.notes.push(note.to_owned());
        }
        let config = &loaded.config;
        let model = self.take(Question::Typing, Model::new(config, &types.options(config)));
        self.check_checksums(config);
        for comparison in servers.compare(&model?) {
            let note = self.take(Question::Server, comparison);
            self.notes.extend(note);
        }
        Some(())
    }

    /// `config` is as it was written, since Triton completes a sparse one anew for each version.
    fn check_networks(&mut self, config: &Config, reading: Reading) {
        // A file that is absent breaks one of Triton's own rules.
        let files = network::served(config, None).into_iter();
        for file in files.filter(|file| file.path.exists()) {
            let Some(fit) = self.take(Question::Network, Fit::new(config, &file, reading)) else {
                continue;
            };
            match fit.decision {
                None => fit.warnings.iter().for_each(console::show),
                Some(decision) if decision.mixes_rows && has_versions(config.folder()) => {
                    let problem = format!(
                        "Triton would take the first axis of {} for a batch, but its rows affect one another",
                        shown(&file.path)
                    );
                    let help = "save the whole config that `inspect --pbtxt` prints";
                    self.fail(Question::Batch, &[Diagnostic::error(problem).help(help)]);
                }
                // The warnings of a sparse config are shown as it is completed.
                Some(_) => {}
            }
        }
    }

    /// Verifies the digests that a config lists for Triton's `checksum` agent.
    fn check_checksums(&mut self, config: &Config) {
        // A client needs only the config, so it is often kept without its weights.
        let has_weights = has_versions(config.folder());
        let (mut verified, mut absent) = (0, 0);
        for checksum in &config.checksums() {
            let file = config.file(&checksum.file);
            if !has_weights && file.is_some_and(|path| !path.exists()) {
                absent += 1;
            } else if let Some(()) = self.take(Question::Checksum, config.verify(checksum)) {
                verified += 1;
            }
        }
        for (number, state) in [(verified, "verified"), (absent, "not verified")] {
            let note = format!("{} {state}", count(number, "checksum"));
            self.notes.extend((number > 0).then_some(note));
        }
    }

    /// The value, or `None` once its problems have been recorded.
    fn take<T>(&mut self, question: Question, result: Result<T, impl Into<Error>>) -> Option<T> {
        match result.map_err(Into::into) {
            Ok(value) => return Some(value),
            Err(Error::Problems(problems)) => self.fail(question, &problems),
            Err(Error::Output(error)) => {
                self.fail(question, &[Diagnostic::error(error.to_string())]);
            }
        }
        None
    }

    /// Triton's rules and the rules for typing overlap, but a mistake is shown once.
    fn fail(&mut self, question: Question, problems: &[Diagnostic]) {
        let key = |problem: &Diagnostic| {
            let place = problem.places.first().map(|place| place.span.clone());
            (problem.message.clone(), place)
        };
        let known: Vec<_> = self.problems.iter().map(key).collect();
        let is_new = |problem: &&Diagnostic| !known.contains(&key(problem));
        self.problems
            .extend(problems.iter().filter(is_new).cloned());
        if self.problems.len() > known.len() && !self.failed.contains(&question) {
            self.failed.push(question);
        }
    }
}
