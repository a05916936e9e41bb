//! What the first server settles for the whole job, so that results never change unnoticed.

use super::Router;
use super::route::Role;
use crate::Settings;
use crate::check::{Plan, ServedModel, Version};
use crate::failure::{Failure, Fault, printable};
use crate::fallback::StandIns;
use crate::settled::Settled;

/// What each of a model's servers has to agree with.
pub(super) struct Agreement {
    version: Version,
    /// Each kind of server that has been accepted. There are several only with [`Version::Latest`],
    /// or if converters or engines are mixed.
    accepted: Vec<Settled>,
}

impl Router {
    pub(super) fn pinned_version(&self) -> Option<String> {
        self.agreement.lock().version.name().map(str::to_owned)
    }

    /// The version that all results come from, once a server has listed or named one.
    pub(super) fn settled_version(&self) -> Option<String> {
        self.agreement.lock().settled_version().map(str::to_owned)
    }

    /// Refuses a reply that names another version than the first did. Requests go on naming none,
    /// since KServe refuses any over HTTP, even the one that it answers as.
    pub(crate) fn agree_on_reply(&self, named: &str) -> Result<(), Failure> {
        let mut agreement = self.agreement.lock();
        match agreement.settled_version() {
            Some(settled) if settled != named => {
                Err(Failure::new(Fault::Mismatch, other_version(named, settled)))
            }
            None if agreement.version != Version::Latest => {
                if let Some(first) = agreement.accepted.first_mut() {
                    first.version = Some(named.to_owned());
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn is_stand_in(&self) -> bool {
        (self.agreement.lock().accepted.first()).is_some_and(|first| first.stand_in)
    }

    /// Whether a server's config would show that it has loaded other weights.
    pub(super) fn has_checksums(&self) -> bool {
        (self.agreement.lock().accepted.first()).is_some_and(|first| !first.checksums.is_empty())
    }

    /// What the first server has settled, and then each other kind that has been accepted.
    pub(crate) fn settled(&self) -> Vec<Settled> {
        self.agreement.lock().accepted.clone()
    }

    /// Pins what is still open, or refuses a model that differs. Gives `false` if another server
    /// has settled on another version since this one was asked.
    pub(super) fn agree(
        &self,
        served: &ServedModel,
        plan: &Plan,
        role: &Role,
    ) -> Result<bool, Failure> {
        let (mut pinned, settings) = (self.agreement.lock(), &self.pool.settings);
        if (pinned.version.name()).is_some_and(|own| Some(own) != served.version.as_deref()) {
            return Ok(false);
        }
        let new = Settled {
            server: role.label().to_owned(),
            version: served.version.clone(),
            stand_in: served.is_stand_in(),
            checksums: served.weights(),
            converters: plan.converters.clone(),
            engine: plan.engine.clone(),
        };
        let stand_in = pinned.accepted.first().map(|first| first.stand_in);
        if let Some(problem) = network_problem(stand_in, new.stand_in, role, settings) {
            return Err(Failure::new(Fault::Mismatch, problem));
        }
        if let Some(problem) =
            (pinned.first_like(&new)).and_then(|own| own.objection(&new, settings))
        {
            // A config that cannot be read now may show later that the server is alike.
            return Err(match &served.config {
                Ok(_) => Failure::new(Fault::Mismatch, problem),
                Err(why) => Failure::new(Fault::Unavailable, problem)
                    .and("; its config cannot be read: ")
                    .and(why),
            });
        }
        let is_known = |own: &Settled| {
            (&own.version, &own.converters, &own.engine)
                == (&new.version, &new.converters, &new.engine)
        };
        if !pinned.accepted.iter().any(is_known) {
            pinned.warn_of(&new, &plan.model);
            pinned.accept(new);
        }
        Ok(true)
    }
}

impl Agreement {
    pub(super) fn new(version: Version, settled: Option<Settled>) -> Self {
        let accepted = Vec::new();
        let mut agreement = Self { version, accepted };
        if let Some(settled) = settled {
            agreement.accept(settled);
        }
        agreement
    }

    fn settled_version(&self) -> Option<&str> {
        let first = (self.accepted.first()).filter(|_| self.version != Version::Latest);
        self.version.name().or_else(|| first?.version.as_deref())
    }

    fn accept(&mut self, new: Settled) {
        if let (Version::FirstSeen | Version::FirstMatching, Some(version)) =
            (&self.version, &new.version)
        {
            self.version = Version::Named(version.clone());
        }
        self.accepted.push(new);
    }

    /// The server that `new` has to agree with. If rollouts are followed, each version has its own.
    fn first_like(&self, new: &Settled) -> Option<&Settled> {
        let mut accepted = self.accepted.iter();
        accepted.find(|own| self.version != Version::Latest || own.version == new.version)
    }

    /// Warns if results will now differ in a way that the settings allow.
    fn warn_of(&self, new: &Settled, model: &str) {
        let server = &new.server;
        match (self.first_like(new), &new.version) {
            (Some(first), _) if first.converters != new.converters => tracing::warn!(
                "the results of model `{model}` depend on the server, as `allow_mixed_converters` \
                 lets them: {} has {}, and {server} has {}",
                first.server,
                first.converters,
                new.converters
            ),
            (None, Some(version)) if !self.accepted.is_empty() => tracing::warn!(
                "model `{model}` now also gets results from version {} on {server}, since \
                 `model_version` is \"latest\"",
                printable(version)
            ),
            _ => {}
        }
    }
}

impl Settled {
    /// Why `new` may compute another function. A checksum that just one of the two lists is a
    /// difference too, since nothing then shows that they have the same file.
    fn objection(&self, new: &Self, settings: &Settings) -> Option<String> {
        let first = &self.server;
        if let (Some(settled), Some(own)) = (&self.version, &new.version)
            && settled != own
        {
            return Some(other_version(own, settled));
        }
        if self.converters != new.converters && !settings.allow_mixed_converters {
            return Some(format!(
                "it has {}, but the job began on {first} with {} (`allow_mixed_converters`)",
                new.converters, self.converters
            ));
        }
        let mut keys = self.checksums.keys().chain(new.checksums.keys());
        let key = keys.find(|&key| self.checksums.get(key) != new.checksums.get(key))?;
        let [own, settled] =
            [new, self].map(|side| side.checksums.get(key).map_or("none", String::as_str));
        Some(format!(
            "for the checksum `{key}` it lists {own}, but the job began on {first} with {settled}"
        ))
    }
}

fn other_version(own: &str, settled: &str) -> String {
    format!(
        "it has version `{own}`, but the job began with `{settled}`; set `model_version` to choose"
    )
}

/// The network of a listed server is taken to be real until one has been seen.
fn network_problem(
    pinned: Option<bool>,
    stand_in: bool,
    role: &Role,
    settings: &Settings,
) -> Option<&'static str> {
    let is_allowed = match settings.stand_ins {
        StandIns::Allowed => true,
        StandIns::UnlessSubstituted => !matches!(role, Role::Substitute),
        StandIns::Refused => false,
    };
    match (pinned, stand_in, role) {
        (Some(true), false, _) => Some("it has a real network, but the job started on a stand-in"),
        (Some(false), true, _) | (None, true, Role::Standby) => {
            Some("it has only a stand-in network, which never takes over from a real one")
        }
        (None, true, _) if !is_allowed => Some(
            "it has only a stand-in network, whose results are made up; name a server or `models` \
             with the real one, or set `allow_stand_in` to test with it",
        ),
        _ => None,
    }
}
