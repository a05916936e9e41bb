//! All that decides a job's results, and so has to be the same when it is resumed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use flate2::CrcWriter;
use serde::{Deserialize, Serialize};

use crate::job::read::Input;
use crate::{Model, SettingsFile, SonicModel};

/// Files are known by their contents until they add up to this. Reading more of them twice would
/// delay the job, so the rest are known by their size and time, as `make` and `rsync` know them.
const CHECKSUM_BUDGET: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub(in crate::job) struct Identity {
    inputs: Vec<InputIdentity>,
    models: Vec<ModelIdentity>,
    /// The producer's parameters, and the settings that change values.
    settings: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct InputIdentity {
    /// Only for messages: files may move between runs.
    name: String,
    /// `None` for a pipe.
    stamp: Option<Stamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(in crate::job) struct ModelIdentity {
    pub(in crate::job) name: String,
    version: Option<String>,
    stand_in: bool,
    /// Each tensor's datatype and dimensions, and each checksum of the config.
    interface: BTreeMap<String, String>,
    /// The files of the version, if they are on this machine.
    weights: Option<BTreeMap<String, Stamp>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stamp {
    Contents {
        bytes: u64,
        crc32: u32,
    },
    Modified {
        bytes: u64,
        seconds: u64,
        nanoseconds: u32,
    },
}

impl Stamp {
    fn of(path: &Path, budget: &mut u64) -> Result<Self, String> {
        let mut read = || {
            let file = File::open(path)?;
            let metadata = file.metadata()?;
            let bytes = metadata.len();
            let Some(left) = budget.checked_sub(bytes) else {
                let age = metadata
                    .modified()?
                    .duration_since(UNIX_EPOCH)
                    .unwrap_or_default();
                let (seconds, nanoseconds) = (age.as_secs(), age.subsec_nanos());
                return Ok(Self::Modified {
                    bytes,
                    seconds,
                    nanoseconds,
                });
            };
            *budget = left;
            let mut sum = CrcWriter::new(io::sink());
            io::copy(&mut io::BufReader::with_capacity(128 << 10, file), &mut sum)?;
            let crc32 = sum.crc().sum();
            Ok(Self::Contents { bytes, crc32 })
        };
        read().map_err(|error: io::Error| format!("cannot read {}: {error}", path.display()))
    }
}

impl ModelIdentity {
    pub(in crate::job) fn new<M: SonicModel>(model: &Model<M>) -> Self {
        let signature = M::SIGNATURE;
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
        Self {
            name: model.name().to_owned(),
            version: model.version(),
            stand_in: model.is_stand_in(),
            interface: tensors
                .chain(checksums)
                .map(|(key, value)| (key.to_owned(), value))
                .collect(),
            weights: None,
        }
    }

    fn with_weights(mut self, folder: Option<PathBuf>) -> Result<Self, String> {
        let version = folder
            .zip(self.version.as_ref())
            .map(|(folder, version)| folder.join(version));
        // A fallback other than ours may keep its models in another way.
        let Some(entries) = version.and_then(|version| fs::read_dir(version).ok()) else {
            return Ok(self);
        };
        let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        files.sort();
        let (mut weights, mut budget) = (BTreeMap::new(), CHECKSUM_BUDGET);
        for path in files.iter().filter(|path| path.is_file()) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            weights.insert(name.into_owned(), Stamp::of(path, &mut budget)?);
        }
        self.weights = Some(weights);
        Ok(self)
    }

    fn difference(&self, before: &Self) -> Option<String> {
        let both = self.weights.as_ref().zip(before.weights.as_ref());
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
        } else if both.is_some_and(|(now, was)| now != was) {
            "its weights differ".to_owned()
        } else {
            return None;
        };
        Some(format!("model `{}` has changed: {how}", self.name))
    }
}

impl Identity {
    pub(in crate::job) fn new(
        inputs: &[Input],
        models: Vec<(ModelIdentity, Option<PathBuf>)>,
        file: &SettingsFile,
    ) -> Result<Self, String> {
        let mut budget = CHECKSUM_BUDGET;
        let inputs = inputs.iter().map(|input| {
            let stamp = match input {
                Input::File { path, .. } => Some(Stamp::of(path, &mut budget)?),
                _ => None,
            };
            let name = input.name().into_owned();
            Ok(InputIdentity { name, stamp })
        });
        let models = models
            .into_iter()
            .map(|(model, folder)| model.with_weights(folder));

        let (mut settings, client) = (file.job.parameter_values(), file.settings());
        let named = (client.models.iter()).map(|(name, model)| (format!("model.{name}."), model));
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
            models: models.collect::<Result<_, _>>()?,
            settings,
        })
    }

    /// The first thing that is not as it was.
    pub(super) fn difference(&self, before: &Self) -> Option<String> {
        if self.inputs.len() != before.inputs.len() {
            let (was, now) = (before.inputs.len(), self.inputs.len());
            return Some(format!(
                "the inputs have changed: there were {was}, and there are {now}"
            ));
        }
        let mut inputs = self.inputs.iter().zip(&before.inputs);
        if let Some((now, was)) = inputs.find(|(now, was)| now.stamp != was.stamp) {
            return Some(if now.name == was.name {
                format!("the input {} has changed", now.name)
            } else {
                format!(
                    "the inputs have changed: {} differs from {}",
                    now.name, was.name
                )
            });
        }
        if self.models.len() != before.models.len() {
            return Some("the number of models has changed".to_owned());
        }
        let mut models = self.models.iter().zip(&before.models);
        models
            .find_map(|(now, was)| now.difference(was))
            .or_else(|| {
                let mut keys = self.settings.keys().chain(before.settings.keys());
                let key = keys.find(|&key| self.settings.get(key) != before.settings.get(key))?;
                let was = before.settings.get(key).map_or("not set", String::as_str);
                Some(format!("the setting `{key}` has changed: it was {was}"))
            })
    }
}
