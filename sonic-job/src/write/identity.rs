//! All that decides a job's results, and so has to be the same when it is resumed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::Range;
use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::stamp::{CHECKSUM_BUDGET, Stamp};
use super::state::Prefix;
use crate::read::{InputFile, Location};
use crate::url;
use sonic_client::SettingsFile;
use sonic_client::untyped::Model;

/// The name for no converter, and for no design.
const NONE: &str = "none";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Identity {
    inputs: Vec<InputIdentity>,
    models: Vec<ModelIdentity>,
    /// The producer's parameters, and the settings that change values.
    settings: BTreeMap<String, String>,
    /// Only 0.1.1 recorded it, which tells that release's states from the first one's.
    #[serde(default, skip_serializing)]
    pub(super) program: Option<Stamp>,
}

#[derive(Clone, Serialize, Deserialize)]
struct InputIdentity {
    /// Only for messages: files may move between runs.
    name: String,
    /// `None` for a pipe.
    stamp: Option<Stamp>,
    /// The checksum of the header of a ROOT file at a URL, whose stamp has only its size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    header: Option<u32>,
    /// A shard's events, if they are not all of the file's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    events: Option<Range<u64>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ModelIdentity {
    pub(crate) name: String,
    /// The name of its table in the settings, which is its config's.
    #[serde(skip)]
    table: String,
    version: Option<String>,
    stand_in: bool,
    /// Each tensor's datatype and dimensions, and each checksum of the config.
    interface: BTreeMap<String, String>,
    /// The files of the version, if they are on this machine.
    weights: Option<BTreeMap<String, Stamp>>,
    /// The checksums that the first server's config lists.
    #[serde(default)]
    served_checksums: BTreeMap<String, String>,
    /// For each tensor, the converters that were in use, on either side.
    #[serde(default)]
    converters: BTreeMap<String, BTreeSet<String>>,
    /// Only those that the client applies, which is what 0.1.0 and 0.1.1 recorded as `converters`.
    #[serde(skip)]
    clients_converters: BTreeMap<String, BTreeSet<String>>,
    /// What the servers computed in. Empty from 0.1.0 and 0.1.1.
    #[serde(default)]
    designs: BTreeSet<String>,
    /// A hash of the constants of `preprocess.json`, if the bindings have one.
    #[serde(default)]
    preprocess: Option<String>,
}

impl ModelIdentity {
    pub(crate) fn new(model: &Model) -> Self {
        let signature = model.signature();
        let tensors = signature.inputs.iter().chain(signature.outputs);
        let tensors = tensors.map(|tensor| {
            (
                tensor.name,
                format!("{} {:?}", tensor.datatype.wire_name(), tensor.dims),
            )
        });
        let checksums = signature
            .checksums
            .iter()
            .map(|&(file, sum)| (file, sum.to_owned()));
        let settled = model.settled();
        let arithmetics = || settled.iter().map(|server| &server.converters);
        let converters = model.tensors_in_use().map(|tensor| {
            let names = arithmetics().map(|used| used.of(tensor).unwrap_or(NONE).to_owned());
            (tensor.to_owned(), names.collect())
        });
        let designs = arithmetics().map(|used| used.design.as_deref().unwrap_or(NONE).to_owned());
        Self {
            name: model.name().to_owned(),
            table: signature.name.to_owned(),
            version: model.version(),
            stand_in: model.is_stand_in(),
            interface: tensors
                .chain(checksums)
                .map(|(key, value)| (key.to_owned(), value))
                .collect(),
            weights: None,
            served_checksums: (settled.first().map(|first| first.checksums.clone()))
                .unwrap_or_default(),
            converters: converters.collect(),
            clients_converters: model.converters(),
            designs: designs.collect(),
            preprocess: signature.preprocess.map(str::to_owned),
        }
    }

    fn with_weights(mut self, folder: Option<PathBuf>) -> Result<Self, String> {
        let version = folder
            .zip(self.version.as_ref())
            .map(|(folder, version)| folder.join(version));
        // A fallback other than ours may keep its models in another way.
        let Some(version) = version.filter(|version| version.is_dir()) else {
            return Ok(self);
        };
        // A network of several files is a folder within the version's.
        let within = |path: PathBuf| {
            if path.is_dir() {
                paths_in(&path)
            } else {
                vec![path]
            }
        };
        let mut files: Vec<_> = paths_in(&version).into_iter().flat_map(within).collect();
        // Those in folders come last, so that the others get the budget that they always had.
        files.sort_by_key(|path| path.components().count());
        let (mut weights, mut budget) = (BTreeMap::new(), CHECKSUM_BUDGET);
        for path in files.into_iter().filter(|path| path.is_file()) {
            let name = path
                .strip_prefix(&version)
                .unwrap_or(&path)
                .to_string_lossy();
            weights.insert(name.into_owned(), Stamp::of(&path, None, &mut budget)?);
        }
        self.weights = Some(weights);
        Ok(self)
    }

    fn difference(&self, before: &Self) -> Option<String> {
        let both = self.weights.as_ref().zip(before.weights.as_ref());
        let has_other_checksum = (self.served_checksums.iter()).any(|(file, now)| {
            before
                .served_checksums
                .get(file)
                .is_some_and(|was| was != now)
        });
        let how = if self.name != before.name {
            format!("it was `{}`", before.name)
        } else if let Some((now, was)) = self.version.as_ref().zip(before.version.as_ref())
            && now != was
        {
            format!("it was version {was} and is version {now} (see --model-version)")
        } else if self.stand_in != before.stand_in {
            "a stand-in network and a real one have changed places".to_owned()
        } else if self.interface != before.interface {
            "its config has other tensors or checksums".to_owned()
        } else if has_other_checksum || both.is_some_and(|(now, was)| !are_same_weights(now, was)) {
            "its weights differ".to_owned()
        } else if self
            .preprocess
            .as_ref()
            .zip(before.preprocess.as_ref())
            .is_some_and(|(now, was)| now != was)
        {
            "the constants of its preprocess.json differ".to_owned()
        } else {
            self.arithmetic_difference(&self.completing(before))?
        };
        Some(format!("model `{}` has changed: {how}", self.name))
    }

    /// 0.1.0 and 0.1.1 recorded no converter where the server converted. While the client still
    /// leaves a tensor as it is, the server is taken to have done then what it does now.
    fn completing(&self, before: &Self) -> Self {
        let mut before = before.clone();
        if before.designs.is_empty() {
            for (tensor, was) in &mut before.converters {
                let clients = self.clients_converters.get(tensor);
                if clients.is_none_or(|names| names.contains(NONE)) && was.remove(NONE) {
                    was.extend(self.converters.get(tensor).into_iter().flatten().cloned());
                }
            }
        }
        before
    }

    /// In a pool of several kinds of server, either run may have met only some of them.
    fn arithmetic_difference(&self, before: &Self) -> Option<String> {
        let change = |was: &BTreeSet<String>, now: &BTreeSet<String>| {
            (!was.is_empty() && was.is_disjoint(now)).then(|| {
                let [was, now] = [was, now].map(|names| Vec::from_iter(names.clone()).join(" or "));
                format!("was {was} and is {now}")
            })
        };
        let of_tensor = self.converters.iter().find_map(|(tensor, now)| {
            let change = change(before.converters.get(tensor)?, now)?;
            Some(format!("the converter of `{tensor}` {change}"))
        });
        of_tensor.or_else(|| {
            change(&before.designs, &self.designs).map(|change| format!("its design {change}"))
        })
    }

    /// Adds what was in use at another time.
    fn include(&mut self, other: &Self) {
        self.stand_in |= other.stand_in;
        self.designs.extend(other.designs.iter().cloned());
        for (tensor, names) in &other.converters {
            self.converters
                .entry(tensor.clone())
                .or_default()
                .extend(names.iter().cloned());
        }
    }
}

fn paths_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// 0.1.0 and 0.1.1 did not look into folders.
fn are_same_weights(now: &BTreeMap<String, Stamp>, was: &BTreeMap<String, Stamp>) -> bool {
    let is_in_folder = |name: &String| name.contains(path::is_separator);
    let has_folders = was.keys().any(is_in_folder);
    now.iter()
        .filter(|(name, _)| has_folders || !is_in_folder(name))
        .eq(was)
}

impl Identity {
    pub(crate) fn new(
        inputs: &[InputFile],
        models: Vec<(ModelIdentity, Option<PathBuf>)>,
        file: &SettingsFile,
    ) -> Result<Self, String> {
        let mut budget = CHECKSUM_BUDGET;
        let inputs = inputs.iter().map(|input| {
            let stamp = match &input.location {
                Location::File { path, .. } => {
                    Some(Stamp::of(path, input.parts.as_deref(), &mut budget)?)
                }
                Location::Remote { file, .. } => Some(Stamp::Contents {
                    bytes: file.size,
                    crc32: 0,
                }),
                _ => None,
            };
            let name = input.location.name().into_owned();
            Ok(InputIdentity {
                name,
                stamp,
                header: match &input.location {
                    Location::Remote { file, .. } => Some(Prefix::of(&file.header).crc32),
                    _ => None,
                },
                events: input.own_events(),
            })
        });
        let models = models
            .into_iter()
            .map(|(model, folder)| model.with_weights(folder));
        let models: Vec<_> = models.collect::<Result<_, _>>()?;

        let (mut settings, client) = (file.job.deciding_values(), file.settings());
        let named = models.iter().filter_map(|ModelIdentity { table, .. }| {
            Some((format!("model.{table}."), client.models.get(table)?))
        });
        for (table, model) in named.chain([(String::new(), &client.every_model)]) {
            for (tensor, converter) in &model.converters {
                settings.insert(format!("{table}converters.{tensor}"), converter.clone());
            }
            if let Some(outputs) = &model.outputs {
                settings.insert(format!("{table}outputs"), outputs.join(", "));
            }
        }
        Ok(Self {
            inputs: inputs.collect::<Result<_, String>>()?,
            models,
            settings,
            program: None,
        })
    }

    /// This job, as the continuation of `before`.
    pub(super) fn continuing(&self, before: &Self) -> Self {
        let mut job = self.clone();
        for (now, was) in job.models.iter_mut().zip(&before.models) {
            now.include(&now.completing(was));
            now.weights = now.weights.take().or(was.weights.clone());
            now.served_checksums.extend(was.served_checksums.clone());
            now.preprocess = now.preprocess.take().or(was.preprocess.clone());
        }
        job
    }

    /// Adds what the models have used since the job started.
    pub(super) fn include(&mut self, models: &[ModelIdentity]) {
        for model in &mut self.models {
            let is_same = |other: &&ModelIdentity| {
                (&other.name, &other.version) == (&model.name, &model.version)
            };
            if let Some(other) = models.iter().find(is_same) {
                model.include(other);
            }
        }
    }

    /// What an output's metadata says about its making, as JSON.
    pub(super) fn provenance(&self) -> String {
        let model = |model: &ModelIdentity| {
            let ModelIdentity {
                name,
                version,
                converters,
                designs,
                stand_in,
                ..
            } = model;
            let mut made_by = json!({"name": name, "version": version, "converters": converters, "stand_in": stand_in});
            if designs.iter().any(|design| design != NONE) {
                made_by["designs"] = json!(designs);
            }
            made_by
        };
        let models: Vec<_> = self.models.iter().map(model).collect();
        json!({"models": models, "settings": self.settings}).to_string()
    }

    pub(super) fn has_input(&self, name: &str) -> bool {
        self.inputs.iter().any(|input| input.name == name)
    }

    /// The first thing that is not as it was.
    pub(super) fn difference(&self, before: &Self) -> Option<String> {
        if self.inputs.len() != before.inputs.len() {
            let (was, now) = (before.inputs.len(), self.inputs.len());
            return Some(format!(
                "the inputs have changed: there were {was}, and there are {now}"
            ));
        }
        if let Some(difference) = self.setting_difference(before) {
            return Some(difference);
        }
        let mut inputs = self.inputs.iter().zip(&before.inputs);
        if inputs.clone().any(|(now, was)| now.events != was.events) {
            return Some("--shard gives this job other events than before".to_owned());
        }
        let differs = |(now, was): &(&InputIdentity, &InputIdentity)| {
            now.stamp != was.stamp
                || now
                    .header
                    .zip(was.header)
                    .is_some_and(|(now, was)| now != was)
        };
        if let Some((now, was)) = inputs.find(differs) {
            // Release 0.1.1 stored a URL whole.
            let was = url::shown(was.name.as_ref());
            return Some(if now.name == was {
                format!("the input {} has changed", now.name)
            } else {
                format!("the inputs have changed: {} differs from {}", now.name, was)
            });
        }
        if self.models.len() != before.models.len() {
            return Some("the number of models has changed".to_owned());
        }
        let mut models = self.models.iter().zip(&before.models);
        models.find_map(|(now, was)| now.difference(was))
    }

    fn setting_difference(&self, before: &Self) -> Option<String> {
        let tables = self.models.iter().map(|model| Some(model.table.as_str()));
        let mut tables = tables.chain(self.models.is_empty().then_some(None));
        tables.find_map(|table| {
            let [now, was] = [self, before].map(|job| job.settings_for(table));
            let key = (now.keys().chain(was.keys())).find(|&key| now.get(key) != was.get(key))?;
            let was = was.get(key).unwrap_or(&"not set");
            Some(format!("the setting `{key}` has changed: it was {was}"))
        })
    }

    /// The settings that hold for the model of `table`, wherever the file has them. 0.1.0 and 0.1.1
    /// also recorded the tables of other jobs' models.
    fn settings_for(&self, table: Option<&str>) -> BTreeMap<&str, &str> {
        let all = (self.settings.iter()).map(|(key, value)| (key.as_str(), value.as_str()));
        let own = all.clone().filter_map(|(key, value)| {
            let key = key.strip_prefix(&format!("model.{}.", table?))?;
            (key == "outputs" || key.starts_with("converters.")).then_some((key, value))
        });
        let common = all.filter(|(key, _)| !key.starts_with("model."));
        common.chain(own).collect()
    }
}
