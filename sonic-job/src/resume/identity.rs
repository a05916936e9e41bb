//! All that decides a job's results, and so has to be the same when it is resumed.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use sonic_text::quoted;

use super::Weights;
use super::model::{ModelIdentity, known_change};
use super::stamp::{CHECKSUM_BUDGET, Fingerprint, Stamp};
use crate::error::{FileError, ModelChange, Obstacle, cannot_read};
use crate::read::{BadFile, InputFile, Key, Location};
use crate::settings::{JobSettings, RECIPE_KEYS};
use crate::url;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct JobIdentity {
    inputs: Vec<InputIdentity>,
    models: Vec<ModelIdentity>,
    /// The producer's parameters, and the settings that change values.
    settings: BTreeMap<String, String>,
    /// Only 0.1.1 recorded the program, which tells that release's states from the first one's.
    #[serde(skip_serializing)]
    pub(super) program: Option<Stamp>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct InputIdentity {
    /// The name is only for messages, since files may move between runs.
    name: String,
    /// `None` for a pipe.
    stamp: Option<Stamp>,
    /// The checksum of the header of a ROOT file at a URL, whose stamp has only its size.
    #[serde(skip_serializing_if = "Option::is_none")]
    header: Option<u32>,
    /// A shard's events, if they are not all of the file's.
    #[serde(skip_serializing_if = "Option::is_none")]
    events: Option<Range<u64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tree: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    keys: Vec<Key>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    friends: Vec<Self>,
    /// Whether the file could not be opened, so that nothing else is known of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_unreadable: bool,
}

impl InputIdentity {
    fn new(input: &InputFile, budget: &mut u64) -> Result<Self, FileError> {
        if input.unreadable.is_some() {
            let name = input.location.name().into_owned();
            return Ok(Self {
                name,
                is_unreadable: true,
                ..Self::default()
            });
        }
        let own = Self::at(&input.location, input.parts.as_deref(), budget)?;
        let friends = input
            .friends
            .iter()
            .map(|friend| Self::at(friend, None, budget));
        Ok(Self {
            events: input.own_events(),
            tree: input.source.tree.clone(),
            keys: input.source.keys.clone(),
            friends: friends.collect::<Result<_, _>>()?,
            ..own
        })
    }

    fn at(
        location: &Location,
        parts: Option<&[Range<u64>]>,
        budget: &mut u64,
    ) -> Result<Self, FileError> {
        let (stamp, header) = match location {
            Location::File { path, .. } => {
                let stamp = Stamp::of(path, parts, budget);
                (Some(stamp.map_err(cannot_read(path))?), None)
            }
            Location::Remote { file, .. } => {
                let (bytes, header) = (file.size, Fingerprint::of(&file.header));
                let stamp = Stamp::Contents(Fingerprint { bytes, crc32: 0 });
                (Some(stamp), Some(header.crc32))
            }
            _ => (None, None),
        };
        let name = location.name().into_owned();
        Ok(Self {
            name,
            stamp,
            header,
            ..Self::default()
        })
    }

    fn check(&self, before: &Self) -> Result<(), Obstacle> {
        if self.events != before.events {
            return Err(Obstacle::Shard);
        }
        if self.friends.len() != before.friends.len() {
            return Err(Obstacle::Friends);
        }
        // Up to 0.1.1, a path gave no keys.
        let has_same_keys = self.keys == before.keys || before.keys.is_empty();
        if self.stamp == before.stamp
            && known_change(before.header, self.header).is_none()
            && self.tree == before.tree
            && has_same_keys
        {
            let mut friends = self.friends.iter().zip(&before.friends);
            return friends.try_for_each(|(now, was)| now.check(was));
        }
        // Release 0.1.1 stored a URL whole.
        match url::shown(before.name.as_ref()).into_owned() {
            was if was == self.name || was.is_empty() => Err(Obstacle::Input(self.name.clone())),
            was => Err(Obstacle::OtherInput(was, self.name.clone())),
        }
    }
}

impl JobIdentity {
    /// Each of `models` comes with its folder, if that is on this machine.
    pub(crate) fn new(
        inputs: &[InputFile],
        models: Vec<(ModelIdentity, Option<Weights>)>,
        settings: &JobSettings,
    ) -> Result<Self, FileError> {
        let (mut job, mut budget) = (Self::default(), CHECKSUM_BUDGET);
        for (model, weights) in models {
            job.models.push(model.with_weights(weights)?);
        }
        for input in inputs {
            job.inputs.push(InputIdentity::new(input, &mut budget)?);
        }
        let settings = settings.deciding_values(job.models.iter().map(|model| &*model.table));
        Ok(Self { settings, ..job })
    }

    /// Adds what the models have used since the job started.
    pub(crate) fn include(&mut self, models: &[ModelIdentity]) {
        for model in &mut self.models {
            if let Some(later) = model.among(models) {
                model.include(later);
            }
        }
    }

    /// The models' versions in words, if all are known.
    pub(crate) fn versions(&self) -> Option<String> {
        let named = |model: &ModelIdentity| {
            let version = quoted(model.version.as_ref()?);
            Some(format!("version {version} of {}", quoted(&model.name)))
        };
        let all: Option<Vec<_>> = self.models.iter().map(named).collect();
        Some(all?.join(" with "))
    }

    /// Fails if a model has since turned out to be another version than the job has had.
    pub(crate) fn check_versions(&self, models: &[ModelIdentity]) -> Result<(), Obstacle> {
        for model in &self.models {
            let later = model.among(models).and_then(|own| own.version.clone());
            if let Some((was, now)) = model.version.clone().zip(later)
                && was != now
            {
                let (name, how) = (model.name.clone(), ModelChange::Version(was, now));
                return Err(Obstacle::Model { name, how });
            }
        }
        Ok(())
    }

    /// What an output's metadata says about its making, as JSON.
    #[cfg(feature = "parquet")]
    pub(crate) fn provenance(&self, skipped_files: usize) -> String {
        let models: Vec<_> = self.models.iter().map(ModelIdentity::provenance).collect();
        let mut all = serde_json::json!({"models": models, "settings": self.settings});
        if skipped_files > 0 {
            all["files"] =
                serde_json::json!({"named": self.inputs.len(), "skipped": skipped_files});
        }
        all.to_string()
    }

    #[cfg(feature = "parquet")]
    pub(super) fn forget_names(&mut self) {
        for input in &mut self.inputs {
            input.name.clear();
            input.friends.iter_mut().for_each(|own| own.name.clear());
        }
    }

    pub(crate) fn has_input(&self, name: &str) -> bool {
        self.inputs.iter().any(|input| input.name == name)
    }

    /// This job as the continuation of `before`, or the first thing that is not as it was. The
    /// `bad_files` that it has skipped stay skipped, and so may have changed.
    pub(crate) fn continuing(
        mut self,
        before: &Self,
        bad_files: &[BadFile],
    ) -> Result<Self, Obstacle> {
        if self.inputs.len() != before.inputs.len() {
            return Err(Obstacle::InputCount(before.inputs.len(), self.inputs.len()));
        }
        if self.models.is_empty() {
            self.check_settings(before, None)?;
        }
        for model in &self.models {
            self.check_settings(before, Some(&model.table))?;
        }
        let skipped: HashSet<_> = bad_files.iter().map(|file| file.input).collect();
        for (position, (now, was)) in self.inputs.iter_mut().zip(&before.inputs).enumerate() {
            if now.is_unreadable || skipped.contains(&position) {
                now.clone_from(was);
            } else if !was.is_unreadable {
                now.check(was)?;
            }
        }
        if self.models.len() != before.models.len() {
            return Err(Obstacle::ModelCount);
        }
        for (now, was) in self.models.iter_mut().zip(before.models.clone()) {
            let name = now.name.clone();
            (now.take_over(was)).map_err(|how| Obstacle::Model { name, how })?;
        }
        Ok(self)
    }

    fn check_settings(&self, before: &Self, table: Option<&str>) -> Result<(), Obstacle> {
        let [now, was] = [self, before].map(|job| job.settings_for(table));
        for &key in now.keys().chain(was.keys()) {
            let was = was.get(key).copied();
            if now.get(key).copied() != was {
                return Err(if RECIPE_KEYS.contains(&key) {
                    Obstacle::Recipe
                } else {
                    Obstacle::Setting(key.into(), was.cloned())
                });
            }
        }
        Ok(())
    }

    /// The settings that hold for the model of `table`, wherever the file has them. 0.1.0 and 0.1.1
    /// also recorded the tables of other jobs' models.
    fn settings_for(&self, table: Option<&str>) -> BTreeMap<&str, &String> {
        let all = (self.settings.iter()).map(|(key, value)| (key.as_str(), value));
        let own = all.clone().filter_map(|(key, value)| {
            let key = key.strip_prefix(&format!("model.{}.", table?))?;
            (key == "outputs" || key.starts_with("converters.")).then_some((key, value))
        });
        let common = all.filter(|(key, _)| !key.starts_with("model."));
        common.chain(own).collect()
    }
}
