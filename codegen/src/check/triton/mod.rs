//! Works out whether Triton would load a model, from its files alone.
//!
//! The rules are those of Triton 2.51. What depends on the server's machine or flags is never an
//! error. [`Config::report_load_rules`] has the rules that the local fallback shares.

mod backend;
mod data;
mod ensemble;
mod interface;
mod review;
mod sequence;
mod settings;
mod steps;
mod versions;
mod warmup;

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use sonic_schema::{
    CONFIG_FILE, Config, Diagnostic, Diagnostics, ParseOptions, Source, is_onnx_file,
};

use self::backend::Backend;
use self::interface::Interface;
use self::review::Review;
use self::steps::Lookup;
use super::{Failure, Findings};
use crate::args::CheckArgs;
use crate::console::{self, shown};
use crate::repository::version_folders;

/// A stand-in for a server that is given every model on the command line.
pub(super) struct Triton<'a> {
    options: ParseOptions,
    has_servers: bool,
    /// The models' folders by name, for a step that is in another repository than its ensemble.
    named: HashMap<&'a OsStr, &'a Path>,
    verdicts: HashMap<Subject, Verdict>,
}

/// What is to be judged.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Subject {
    config_file: PathBuf,
    /// Whether the versions and other files beside the config count.
    with_files: bool,
}

struct Verdict {
    /// The warnings, or why Triton would refuse the model.
    outcome: Result<Vec<Diagnostic>, Diagnostics>,
    notes: Vec<String>,
    /// What an ensemble would find, or what is wrong with the model's network.
    interface: Result<Interface, Diagnostic>,
}

impl<'a> Triton<'a> {
    pub(super) fn new(arguments: &CheckArgs, models: &'a [PathBuf]) -> Self {
        let folders = models.iter().filter_map(|path| {
            let folder = if path.is_dir() { path } else { path.parent()? };
            Some((folder.file_name()?, folder))
        });
        Self {
            options: ParseOptions {
                allow_unknown_fields: arguments.reading.allow_unknown_fields,
            },
            has_servers: !arguments.server.is_empty() || arguments.config.is_some(),
            named: folders.collect(),
            verdicts: HashMap::new(),
        }
    }

    /// Judges a model's folder with all that is in it, or a config file by itself.
    pub(super) fn check(&mut self, path: &Path, findings: &mut Findings) {
        if !path.exists() {
            return;
        }
        let has_versions = !version_folders(path).is_empty();
        let config_file = if path.is_dir() {
            path.join(CONFIG_FILE)
        } else {
            path.to_owned()
        };
        if is_onnx_file(&config_file) || !(has_versions || config_file.exists()) {
            return findings.notes.push("network only".to_owned());
        }
        // A client keeps a copy of the config alone, and the server that it names has the rest.
        let is_copy = self.has_servers && !has_versions;
        let subject = Subject {
            config_file,
            with_files: path.is_dir() && !is_copy,
        };
        self.judge_with_steps(&subject);
        let verdict = &self.verdicts[&subject];
        let warnings = findings.take(Failure::Refused, verdict.outcome.clone());
        warnings.iter().flatten().for_each(console::show);
        findings.notes.extend_from_slice(&verdict.notes);
    }

    /// Judges each model once, after its steps. It keeps its own stack, as ensembles nest to any depth.
    fn judge_with_steps(&mut self, subject: &Subject) {
        let mut begun = HashSet::new();
        let mut stack = vec![(subject.clone(), None)];
        while let Some((subject, config)) = stack.pop() {
            if let Some(config) = config {
                let verdict = self.judge(&subject, &config);
                self.verdicts.insert(subject, verdict);
            } else if !self.verdicts.contains_key(&subject) && begun.insert(subject.clone()) {
                match self.read(&subject) {
                    Ok(config) => {
                        let steps: Vec<_> = ensemble::model_names(&config)
                            .filter_map(|name| Some((self.find(&subject, name)?, None)))
                            .collect();
                        stack.push((subject, Some(config)));
                        stack.extend(steps);
                    }
                    Err(errors) => _ = self.verdicts.insert(subject, Verdict::refusal(errors)),
                }
            }
        }
    }

    /// The config as written. Triton takes an absent one for an empty one.
    fn read(&self, subject: &Subject) -> Result<Config, Diagnostics> {
        if subject.config_file.exists() {
            Config::load(&subject.config_file, self.options)
        } else {
            Config::parse(Source::new(&subject.config_file, ""), self.options)
        }
    }

    /// The model that a step of `ensemble` names.
    fn find(&self, ensemble: &Subject, name: &str) -> Option<Subject> {
        let name = Path::new(name).file_name().filter(|own| *own == name)?;
        let folder = ensemble.config_file.parent()?;
        let beside = match folder.file_name() {
            Some(_) => folder.with_file_name(name),
            None => folder.join("..").join(name),
        };
        let elsewhere = self.named.get(name).map(|folder| folder.to_path_buf());
        let folder = [beside].into_iter().chain(elsewhere).find(|folder| {
            folder.join(CONFIG_FILE).exists() || (ensemble.with_files && folder.is_dir())
        })?;
        Some(Subject {
            config_file: folder.join(CONFIG_FILE),
            with_files: ensemble.with_files,
        })
    }

    fn look_up(&self, ensemble: &Subject, name: &str) -> Lookup<'_> {
        let Some(step) = self.find(ensemble, name) else {
            return Lookup::Absent;
        };
        // Steps are judged first, unless they are themselves waiting for this ensemble.
        let Some(verdict) = self.verdicts.get(&step) else {
            return Lookup::Circular;
        };
        match (&verdict.outcome, &verdict.interface) {
            (Err(errors), _) => Lookup::Refused(step.config_file, &errors[0]),
            (_, Err(error)) => Lookup::Refused(step.config_file, error),
            (Ok(_), Ok(interface)) => Lookup::Loaded(interface),
        }
    }

    fn judge(&self, subject: &Subject, config: &Config) -> Verdict {
        let mut review = Review::new(config, subject.with_files);
        if config.source().byte_order_mark_warning().is_some() {
            let message = format!(
                "{} starts with a byte-order mark",
                shown(&subject.config_file)
            );
            review.refuse(None, message, "save it as UTF-8 without one");
        }
        let mut backend = Backend::choose(&mut review);
        let versions = versions::check(&mut review, &backend);
        backend.look_for_completion(&review, versions.as_deref());

        config.report_load_rules(backend.traits(), &mut review.report);
        settings::check(&mut review, &backend);
        sequence::check(&mut review);
        warmup::check(&mut review, &backend);

        let mut interface = Interface::of(config, &backend, versions);
        if let Some(steps) = ensemble::check(&mut review) {
            let look_up = |name: &str| self.look_up(subject, name);
            let is_decoupled = steps::check(&mut review, &steps, look_up);
            interface = interface.map(|own| Interface {
                is_decoupled,
                ..own
            });
        }
        Verdict {
            outcome: review.report.finish(),
            notes: review.notes,
            interface,
        }
    }
}

impl Verdict {
    fn refusal(errors: Diagnostics) -> Self {
        Self {
            outcome: Err(errors),
            notes: Vec::new(),
            interface: Ok(Interface::default()),
        }
    }
}

/// Only a warning, because a server that is told which models to load never looks at the others.
pub(super) fn stray_folder(folder: &Path) -> Diagnostic {
    Diagnostic::warning(format!(
        "{} is in the repository, but is not a model",
        shown(folder)
    ))
    .help(
        "Triton tries to load every folder, and by default exits if one fails; \
        move it elsewhere, or give it a version folder, as in `1/model.onnx`",
    )
}
