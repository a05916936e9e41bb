//! The settings as a program that embeds a client for its own users needs them: the options that
//! no key sets, and answers about what the user has chosen. None of this is stable.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::keys::{KEYS, Setter};
use super::layer::WrittenAt;
use super::{Mode, Server, Settings};
use crate::Result;
use crate::fallback::{FallbackPolicy, StandIns};
use crate::settled::Settled;

#[doc(hidden)]
impl Settings {
    /// The settings for one run over many events, which looks the version `latest` up only once.
    /// If it leaves bad events out, only an answered event may vouch for the others.
    pub fn for_a_run(mut self, stand_ins: StandIns, skips_bad_events: bool) -> Self {
        self.follows_latest = false;
        self.stand_ins = stand_ins;
        self.skips_bad_events = skips_bad_events;
        self
    }

    /// Says whether a stand-in may answer.
    pub fn stand_ins(mut self, stand_ins: StandIns) -> Self {
        self.stand_ins = stand_ins;
        self
    }

    /// Uses only servers that agree with what another client has settled for the one model.
    pub fn settled(mut self, settled: Option<Settled>) -> Self {
        self.settled = settled;
        self
    }

    /// Takes the fallback away.
    pub fn without_fallback(mut self) -> Self {
        self.fallback = None;
        self
    }

    /// The listed servers.
    pub fn servers(&self) -> &[Server] {
        &self.servers
    }

    /// Each server's address, and these settings with that server alone.
    pub fn each_server(&self) -> impl Iterator<Item = (String, Self)> {
        self.servers.iter().map(|server| {
            let alone = Self {
                servers: vec![server.clone()],
                preferred_server: None,
                ..self.clone()
            };
            (server.address.0.clone(), alone)
        })
    }

    /// Whether any server is called over HTTP.
    #[must_use]
    pub fn uses_http(&self) -> bool {
        (self.servers.iter())
            .any(|own| own.protocol.is_some_and(|own| own != super::Protocol::Grpc))
    }

    /// Whether a server or a fallback is there to answer.
    #[must_use]
    pub fn can_be_served(&self) -> bool {
        !self.servers.is_empty() || self.fallback.is_some()
    }

    /// Whether events overlap but are not merged, so that a `batch_size` would merge them.
    #[must_use]
    pub fn could_merge(&self) -> bool {
        self.batch_size == 0 && self.mode == Mode::Async
    }

    /// The files of the servers' secrets, keys and certificates.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        (self.servers.iter().chain([&self.every_server])).flat_map(Server::files)
    }

    /// The names of the models that have settings of their own.
    pub fn model_tables(&self) -> impl Iterator<Item = &str> {
        self.models.keys().map(String::as_str)
    }

    /// The `model_name` that holds for the model whose config has this name.
    #[must_use]
    pub fn model_name(&self, model: &str) -> Option<String> {
        self.for_model(model).name
    }

    /// The `model_version` of models that have none of their own.
    #[must_use]
    pub fn model_version(&self) -> Option<&str> {
        self.every_model.version.as_deref()
    }

    /// The `outputs` and `converters` that bear on these models, as dotted keys with their values.
    /// Callers store them, so their form must stay.
    pub fn tensor_keys<'a>(
        &self,
        models: impl Iterator<Item = &'a str>,
    ) -> BTreeMap<String, String> {
        let own =
            models.filter_map(|name| Some((format!("model.{name}."), self.models.get(name)?)));
        let mut keys = BTreeMap::new();
        for (table, model) in own.chain([(String::new(), &self.every_model)]) {
            for (tensor, converter) in &model.converters {
                keys.insert(format!("{table}converters.{tensor}"), converter.clone());
            }
            if let Some(outputs) = &model.outputs {
                keys.insert(format!("{table}outputs"), outputs.join(", "));
            }
        }
        keys
    }

    /// Whether a flag or an argument set `key`, which for a model's table is `model.NAME`.
    #[must_use]
    pub fn is_set_by_flag(&self, key: &str) -> bool {
        matches!(self.places.0.get(key), Some(WrittenAt::Flag(..)))
    }

    /// Refuses a flag about servers or a fallback that are not there. A file may have such keys,
    /// for other runs. `has_server` counts a server that another client takes these settings to.
    pub fn refuse_idle_flags(&self, has_server: bool) -> Result<()> {
        let mut idle = Vec::new();
        if self.servers.is_empty() && !has_server {
            let keys = (KEYS.iter()).filter(|key| matches!(key.set, Setter::Server(_)));
            idle.extend(keys.map(|key| (key.name, "no server is named")));
        }
        if self.fallback.is_none() && self.fallback_policy != FallbackPolicy::Never {
            idle.push(("fallback_policy", "there is no local fallback"));
        }
        match idle.iter().find(|(key, _)| self.is_set_by_flag(key)) {
            Some((key, why)) => {
                Err(self.invalid(key, &format!("`{key}` applies to nothing, since {why}")))
            }
            None => Ok(()),
        }
    }
}
