//! Applies every rule to a model, and first to the models that its steps run.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use sonic_schema::{CONFIG_FILE, Config, Diagnostic, Diagnostics};
use sonic_text::shown;

use super::review::Review;
use super::step_model::StepModel;
use super::steps::Lookup;
use super::{backend, ensemble, sequence, settings, steps, versions, warmup};
use crate::network::Reading;

/// Judges models as a Triton would that is given them all.
pub struct Triton<'a> {
    reading: Reading,
    /// The models' folders by name, for a step that is in another repository than its ensemble.
    named: HashMap<&'a OsStr, &'a Path>,
    verdicts: HashMap<Candidate, Verdict>,
}

/// A model that is to be judged.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Candidate {
    config_file: PathBuf,
    /// Whether the versions and other files beside the config count.
    with_files: bool,
}

/// Whether Triton would load a model.
pub struct Verdict {
    /// The warnings, or why Triton would refuse the model.
    pub outcome: Result<Vec<Diagnostic>, Diagnostics>,
    /// A few words on each thing that was left unchecked.
    pub notes: Vec<String>,
    /// What an ensemble would find, or what is wrong with the model's network.
    as_step: Result<StepModel, Diagnostics>,
}

impl<'a> Triton<'a> {
    /// A server that has `models`, each a folder or a config file.
    #[must_use]
    pub fn new(models: &'a [PathBuf], mut reading: Reading) -> Self {
        // Triton completes a config without the user's flag, and links no dimensions.
        reading.max_batch_size = None;
        reading.confirm_links = |_, _, _| Vec::new();
        let folders = models.iter().filter_map(|path| {
            let folder = if path.is_dir() { path } else { path.parent()? };
            Some((folder.file_name()?, folder))
        });
        Self {
            reading,
            named: folders.collect(),
            verdicts: HashMap::new(),
        }
    }

    /// Judges a config, which may be absent, either alone or `with_files` that are beside it.
    pub fn verdict(&mut self, config_file: PathBuf, with_files: bool) -> &Verdict {
        let first = Candidate {
            config_file,
            with_files,
        };
        // Each model is judged once, after its steps. Ensembles nest too deeply for recursion.
        let mut begun = HashSet::new();
        let mut stack: Vec<(_, Option<Result<_, Diagnostics>>)> = vec![(first.clone(), None)];
        while let Some((model, config)) = stack.pop() {
            if let Some(config) = config {
                let verdict = match config {
                    Ok(config) => self.judge(&model, &config),
                    Err(errors) => Verdict {
                        outcome: Err(errors.clone()),
                        notes: Vec::new(),
                        as_step: Err(errors),
                    },
                };
                self.verdicts.insert(model, verdict);
            } else if !self.verdicts.contains_key(&model) && begun.insert(model.clone()) {
                let config = self.reading.config_or_empty(&model.config_file);
                let names = config.iter().flat_map(ensemble::model_names);
                let steps: Vec<_> = names.filter_map(|name| self.find(&model, name)).collect();
                stack.push((model, Some(config)));
                stack.extend(steps.into_iter().map(|step| (step, None)));
            }
        }
        &self.verdicts[&first]
    }

    /// The model that a step of `ensemble` names.
    fn find(&self, ensemble: &Candidate, name: &str) -> Option<Candidate> {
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
        Some(Candidate {
            config_file: folder.join(CONFIG_FILE),
            with_files: ensemble.with_files,
        })
    }

    fn look_up(&self, ensemble: &Candidate, name: &str) -> Lookup<'_> {
        let Some(step) = self.find(ensemble, name) else {
            return Lookup::Absent;
        };
        // Steps are judged first, unless they are themselves waiting for this ensemble.
        let Some(verdict) = self.verdicts.get(&step) else {
            return Lookup::Circular;
        };
        match verdict.outcome.as_ref().and(verdict.as_step.as_ref()) {
            Ok(model) => Lookup::Loaded(model),
            Err(errors) => Lookup::Refused(step.config_file, &errors[0]),
        }
    }

    fn judge(&self, model: &Candidate, config: &Config) -> Verdict {
        let mut review = Review::new(config, model.with_files);
        if config.source().byte_order_mark_warning().is_some() {
            let file = shown(&model.config_file);
            let message = format!("{file} starts with a byte-order mark");
            review.refuse(None, message, "save it as UTF-8 without one");
        }
        let names = backend::choose(&mut review);
        let versions = versions::check(&mut review, names.file);
        let traits = backend::traits(&review, names, versions.as_deref());

        config.report_load_rules(traits, &mut review.report);
        settings::check(&mut review, names.file);
        sequence::check(&mut review);
        warmup::check(&mut review, traits.completes_tensors);

        let mut as_step = StepModel::new(config, traits.completes_tensors, versions, self.reading);
        if let Some(steps) = ensemble::check(&mut review) {
            let is_decoupled = steps::check(&mut review, &steps, |name| self.look_up(model, name));
            if let Ok(own) = &mut as_step {
                own.is_decoupled = is_decoupled;
            }
        }
        Verdict {
            outcome: review.report.finish(),
            notes: review.notes,
            as_step,
        }
    }
}
