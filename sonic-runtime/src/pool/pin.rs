//! What the first server settles for the whole job, so that results never change unnoticed.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use super::route::Origin;
use crate::Settings;
use crate::check::{Converters, Plan, ServedModel, Version};
use crate::failure::{Failure, Fault, printable};

pub(super) struct Pin(Mutex<Pinned>);

struct Pinned {
    version: Version,
    /// Those that have been accepted, of which there are several only with [`Version::Latest`].
    versions: BTreeSet<String>,
    stand_in: Option<bool>,
    /// Each set that has been accepted, with the first server that had it.
    converters: Vec<(Converters, String)>,
}

impl Pin {
    pub(super) fn new(version: Version) -> Self {
        Self(Mutex::new(Pinned {
            version,
            versions: BTreeSet::new(),
            stand_in: None,
            converters: Vec::new(),
        }))
    }

    pub(super) fn version(&self) -> Option<String> {
        self.0.lock().version.number().map(str::to_owned)
    }

    pub(super) fn is_stand_in(&self) -> bool {
        self.0.lock().stand_in == Some(true)
    }

    /// Pins what is still open, or refuses a model that differs. Gives `false` if another server
    /// has settled on another version since this one was asked.
    pub(super) fn agree(
        &self,
        served: &ServedModel,
        plan: &Plan,
        origin: &Origin,
        settings: &Settings,
    ) -> Result<bool, Failure> {
        let mut pinned = self.0.lock();
        if (pinned.version.number()).is_some_and(|own| Some(own) != served.version.as_deref()) {
            return Ok(false);
        }
        let stand_in = served.is_stand_in();
        if let Some(problem) = network_problem(pinned.stand_in, stand_in, origin, settings) {
            return Err(Failure::new(Fault::Mismatch, problem));
        }
        pinned.accept_converters(plan, origin.label(), settings.allow_mixed_converters)?;
        pinned.stand_in = Some(stand_in);
        if let Some(version) = &served.version {
            pinned.accept_version(version, &plan.model, origin.label());
        }
        Ok(true)
    }
}

impl Pinned {
    fn accept_version(&mut self, version: &str, model: &str, server: &str) {
        if self.version == Version::FirstSeen {
            self.version = Version::Numbered(version.to_owned());
        }
        if self.versions.insert(version.to_owned()) && self.versions.len() > 1 {
            tracing::warn!(
                "model `{model}` now also gets results from version {} on {server}, since \
                 `model_version` is \"latest\"",
                printable(version)
            );
        }
    }

    fn accept_converters(
        &mut self,
        plan: &Plan,
        server: &str,
        may_mix: bool,
    ) -> Result<(), Failure> {
        let (model, own) = (&plan.model, &plan.converters);
        if self.converters.iter().any(|(known, _)| known == own) {
            return Ok(());
        }
        if let Some((first, first_server)) = self.converters.first() {
            if !may_mix {
                let problem = format!(
                    "it has {own}, but the job began on {first_server} with {first} \
                     (`allow_mixed_converters`)"
                );
                return Err(Failure::new(Fault::Mismatch, problem));
            }
            tracing::warn!(
                "the results of model `{model}` depend on the server: {first_server} has {first}, \
                 and {server} has {own}; `allow_mixed_converters = false` forbids this"
            );
        }
        self.converters.push((own.clone(), server.to_owned()));
        Ok(())
    }
}

/// The network of a listed server is taken to be real until one has been seen.
fn network_problem(
    pinned: Option<bool>,
    stand_in: bool,
    origin: &Origin,
    settings: &Settings,
) -> Option<&'static str> {
    match (pinned, stand_in, origin) {
        (Some(true), false, _) => Some("it has a real network, but the job started on a stand-in"),
        (Some(false), true, _) | (None, true, Origin::Standby) => {
            Some("it has only a stand-in network, which never takes over from a real one")
        }
        (None, true, Origin::Substitute) if !settings.asks_for_fallback() => Some(
            "it has only a stand-in network, whose results are made up; to run on that, \
             name no server, or set `fallback_policy = \"missing_models\"`",
        ),
        _ => None,
    }
}
