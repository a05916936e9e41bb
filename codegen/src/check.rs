//! `sonic-codegen check`.

use std::io::Write;
use std::path::Path;

use sonic_repository::network::{self, Fit, Reading};
use sonic_repository::{Found, Loaded, Triton, has_versions};
use sonic_schema::{CONFIG_FILE, Config, Diagnostic, Diagnostics, Model, is_onnx_file};
use sonic_text::{count, shown};

use crate::args::CheckArgs;
use crate::console;
use crate::error::{Error, Result};
use crate::server::Servers;

// How a model can fail, in the words of its line.
const ABSENT: &str = "it does not exist";
const REFUSED: &str = "Triton would refuse it";
const UNTYPED: &str = "it cannot be typed";
const WRONG_NETWORK: &str = "its network does not match";
const FALSE_BATCH: &str = "Triton would mix its events";
const WRONG_CHECKSUM: &str = "a checksum fails";
const WRONG_SERVER: &str = "a server does not match";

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
        let notes = match [findings.failures, findings.notes].concat().as_slice() {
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

/// What is wrong with one model, and what else is worth a word in its line.
#[derive(Default)]
struct Findings {
    problems: Vec<Diagnostic>,
    failures: Vec<String>,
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
        let warnings = self.take(REFUSED, verdict.outcome.clone());
        warnings.iter().flatten().for_each(console::show);
        self.notes.extend_from_slice(&verdict.notes);
    }

    /// Goes the way of a client, as far as the model allows.
    fn check_use(&mut self, path: &Path, arguments: &CheckArgs, servers: &Servers) -> Option<()> {
        let (reading, types) = (Reading::from(&arguments.reading), &arguments.types);
        let failure = if path.exists() { UNTYPED } else { ABSENT };
        let found = self.take(failure, Found::at(path, reading, types.pinned_version()))?;
        if path.is_dir() {
            self.check_networks(&found.config, reading);
        }
        let loaded = self.take(WRONG_NETWORK, found.complete(reading))?;
        if !loaded.networks.is_empty() {
            let note = "config completed from the network";
            self.notes.push(note.to_owned());
        }
        let config = &loaded.config;
        let model = self.take(UNTYPED, Model::new(config, &types.options(config)));
        self.check_checksums(config);
        self.check_engine(path, &loaded);
        for comparison in servers.compare(&model?) {
            let note = self.take(WRONG_SERVER, comparison);
            self.notes.extend(note);
        }
        Some(())
    }

    /// `config` is as it was written, since Triton completes a sparse one anew for each version.
    fn check_networks(&mut self, config: &Config, reading: Reading) {
        // A file that is absent breaks one of Triton's own rules.
        let files = network::served(config, None).into_iter();
        for file in files.filter(|file| file.path.exists()) {
            let Some(fit) = self.take(WRONG_NETWORK, Fit::new(config, &file, reading)) else {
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
                    self.fail(FALSE_BATCH, &[Diagnostic::error(problem).help(help)]);
                }
                // The warnings of a sparse config are shown as it is completed.
                Some(_) => {}
            }
        }
    }

    /// Triton has an engine of its own, so what the local one lacks fails no model.
    fn check_engine(&mut self, path: &Path, loaded: &Loaded) {
        let is_config_alone = path.is_file() && loaded.networks.is_empty();
        if !is_config_alone
            && self.problems.is_empty()
            && let Some(obstacle) = sonic_server::obstacle(loaded)
        {
            let problem = format!("{} does not run without a server: {obstacle}", shown(path));
            console::show(&Diagnostic::warning(problem));
            self.notes.push("the local engine cannot run it".to_owned());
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
            } else if let Some(()) = self.take(WRONG_CHECKSUM, config.verify(checksum)) {
                verified += 1;
            }
        }
        for (number, state) in [(verified, "verified"), (absent, "not verified")] {
            let note = format!("{} {state}", count(number, "checksum"));
            self.notes.extend((number > 0).then_some(note));
        }
    }

    /// The value, or `None` once its problems have been recorded.
    fn take<T>(&mut self, failure: &str, result: Result<T, impl Into<Diagnostics>>) -> Option<T> {
        result
            .map_err(|error| self.fail(failure, &error.into()))
            .ok()
    }

    /// Triton's rules and the rules for typing overlap, but a mistake is shown once.
    fn fail(&mut self, failure: &str, problems: &[Diagnostic]) {
        let key = |problem: &Diagnostic| {
            let place = problem.places.first().map(|place| place.span.clone());
            (problem.message.clone(), place)
        };
        let known: Vec<_> = self.problems.iter().map(key).collect();
        for problem in problems.iter().filter(|own| !known.contains(&key(own))) {
            self.problems.push(problem.clone());
            if !self.failures.iter().any(|own| own == failure) {
                self.failures.push(failure.to_owned());
            }
        }
    }
}
