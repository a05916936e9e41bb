//! What decides the results of one model, and whether that is as in an earlier run.

use std::collections::{BTreeMap, BTreeSet};
use std::path;

use serde::{Deserialize, Serialize};
use sonic_client::untyped::Model;

use super::Weights;
use super::stamp::{CHECKSUM_BUDGET, Stamp};
use crate::error::{FileError, ModelChange, cannot_read};

/// The name for no converter, and for no design.
const NONE: &str = "none";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ModelIdentity {
    pub(crate) name: String,
    /// The name of the model's table in the settings, which is its config's.
    #[serde(skip)]
    pub(super) table: String,
    pub(super) version: Option<String>,
    stand_in: bool,
    /// Each tensor's datatype and dimensions, and each checksum of the config.
    interface: BTreeMap<String, String>,
    /// The files of the version, if they are on this machine.
    weights: Option<BTreeMap<String, Stamp>>,
    /// The checksums that the first server's config lists.
    #[serde(default)]
    served_checksums: BTreeMap<String, String>,
    /// The converters that were in use for each tensor, on either side.
    #[serde(default)]
    converters: BTreeMap<String, BTreeSet<String>>,
    /// The converters that the client applies, which is what 0.1.0 and 0.1.1 recorded.
    #[serde(skip)]
    clients_converters: BTreeMap<String, BTreeSet<String>>,
    /// What the servers computed in. Empty from 0.1.0 and 0.1.1.
    #[serde(default)]
    designs: BTreeSet<String>,
    /// The engines that the servers named. The replay of events decides whether another will do.
    #[serde(default)]
    engines: BTreeSet<String>,
    /// A hash of the constants of `preprocess.json`, if the bindings have one.
    preprocess: Option<String>,
}

impl ModelIdentity {
    pub(crate) fn new(model: &Model) -> Self {
        let signature = model.signature();
        let mut interface = BTreeMap::new();
        for tensor in signature.inputs.iter().chain(signature.outputs) {
            let shape = format!("{} {:?}", tensor.datatype.wire_name(), tensor.dims);
            interface.insert(tensor.name.to_owned(), shape);
        }
        for &(file, checksum) in signature.checksums {
            interface.insert(file.to_owned(), checksum.to_owned());
        }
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
            interface,
            weights: None,
            served_checksums: (settled.first().map(|first| first.checksums.clone()))
                .unwrap_or_default(),
            converters: converters.collect(),
            clients_converters: model.converters(),
            designs: designs.collect(),
            engines: (settled.iter().filter_map(|server| server.engine.clone())).collect(),
            preprocess: signature.preprocess.map(str::to_owned),
        }
    }

    pub(super) fn with_weights(mut self, weights: Option<Weights>) -> Result<Self, FileError> {
        let Some(files) = weights.and_then(|weights| weights.files(self.version.as_deref())) else {
            return Ok(self);
        };
        let (weights, mut budget) = (self.weights.insert(BTreeMap::new()), CHECKSUM_BUDGET);
        for (name, path) in files {
            let stamp = Stamp::of(&path, None, &mut budget).map_err(cannot_read(&path))?;
            weights.insert(name.to_string_lossy().into_owned(), stamp);
        }
        Ok(self)
    }

    /// This model among those of another time. A job may use several versions of one.
    pub(super) fn among<'a>(&self, models: &'a [Self]) -> Option<&'a Self> {
        let namesakes = models.iter().filter(|other| other.name == self.name);
        namesakes.min_by_key(|other| other.version != self.version)
    }

    /// Adds what was in use at another time.
    pub(super) fn include(&mut self, other: &Self) {
        // Some servers name their version only in replies.
        self.version = self.version.take().or_else(|| other.version.clone());
        self.stand_in |= other.stand_in;
        self.designs.extend(other.designs.clone());
        self.engines.extend(other.engines.clone());
        for (tensor, names) in other.converters.clone() {
            self.converters.entry(tensor).or_default().extend(names);
        }
    }

    #[cfg(feature = "parquet")]
    pub(super) fn provenance(&self) -> serde_json::Value {
        let mut made_by = serde_json::json!({
            "name": self.name,
            "version": self.version,
            "converters": self.converters,
            "stand_in": self.stand_in,
        });
        if self.designs.iter().any(|design| design != NONE) {
            made_by["designs"] = self.designs.iter().cloned().collect();
        }
        if !self.engines.is_empty() {
            made_by["engines"] = self.engines.iter().cloned().collect();
        }
        made_by
    }

    /// Adds what only the earlier run knew, unless the model has changed since.
    pub(super) fn take_over(&mut self, mut before: Self) -> Result<(), ModelChange> {
        self.check_network(&before)?;
        // 0.1.0 and 0.1.1 recorded no converter where the server converted. While the client still
        // leaves a tensor as it is, the server is taken to have done then what it does now.
        if before.designs.is_empty() {
            for (tensor, was) in &mut before.converters {
                let clients = self.clients_converters.get(tensor);
                if clients.is_none_or(|names| names.contains(NONE)) && was.remove(NONE) {
                    was.extend(self.converters.get(tensor).into_iter().flatten().cloned());
                }
            }
        }
        self.check_arithmetic(&before)?;
        self.include(&before);
        self.weights = self.weights.take().or(before.weights);
        self.served_checksums.extend(before.served_checksums);
        self.preprocess = self.preprocess.take().or(before.preprocess);
        Ok(())
    }

    fn check_network(&self, before: &Self) -> Result<(), ModelChange> {
        let weights = before.weights.as_ref().zip(self.weights.as_ref());
        let has_other_checksum = (self.served_checksums.iter()).any(|(file, now)| {
            known_change(before.served_checksums.get(file), Some(now)).is_some()
        });
        let versions = known_change(before.version.as_ref(), self.version.as_ref());
        if self.name != before.name {
            Err(ModelChange::Name(before.name.clone()))
        } else if let Some((was, now)) = versions {
            Err(ModelChange::Version(was.clone(), now.clone()))
        } else if self.stand_in != before.stand_in {
            Err(ModelChange::StandIn)
        } else if self.interface != before.interface {
            Err(ModelChange::Interface)
        } else if has_other_checksum || weights.is_some_and(|(was, now)| !are_same(was, now)) {
            Err(ModelChange::Weights)
        } else if known_change(before.preprocess.as_ref(), self.preprocess.as_ref()).is_some() {
            Err(ModelChange::Preprocess)
        } else {
            Ok(())
        }
    }

    /// In a pool of several kinds of server, either run may have met only some of them.
    fn check_arithmetic(&self, before: &Self) -> Result<(), ModelChange> {
        let change = |was: &BTreeSet<String>, now: &BTreeSet<String>| {
            let listed = |names: &BTreeSet<_>| Vec::from_iter(names.clone()).join(" or ");
            (!was.is_empty() && was.is_disjoint(now)).then(|| (listed(was), listed(now)))
        };
        for (tensor, now) in &self.converters {
            let was = before.converters.get(tensor);
            if let Some((was, now)) = was.and_then(|was| change(was, now)) {
                return Err(ModelChange::Converter(tensor.clone(), was, now));
            }
        }
        let design = change(&before.designs, &self.designs);
        design.map_or(Ok(()), |(was, now)| Err(ModelChange::Design(was, now)))
    }
}

/// Both values, if both runs know one and they differ.
pub(super) fn known_change<T: PartialEq>(was: Option<T>, now: Option<T>) -> Option<(T, T)> {
    was.zip(now).filter(|(was, now)| was != now)
}

/// 0.1.0 and 0.1.1 did not look into folders.
fn are_same(was: &BTreeMap<String, Stamp>, now: &BTreeMap<String, Stamp>) -> bool {
    let is_in_folder = |name: &String| name.contains(path::is_separator);
    let has_folders = was.keys().any(is_in_folder);
    let comparable = (now.iter()).filter(|(name, _)| has_folders || !is_in_folder(name));
    comparable.eq(was)
}
