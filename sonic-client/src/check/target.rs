//! The model that a handle calls: its signature with the settings applied.

use std::collections::BTreeMap;
use std::time::Duration;

use sonic_proto::{LATEST_VERSION, split_converter};

use crate::convert::Conversion;
use crate::tensor::{Signature, TensorSpec};
use crate::{Result, Settings};

/// Which of a model's versions to call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Version {
    /// The first server's highest, from then on.
    FirstSeen,
    /// The first server's highest that matches, from then on, which is what `latest` means in a job.
    FirstMatching,
    Numbered(String),
    /// Each server's highest that matches, as that changes.
    Latest,
}

impl Version {
    pub(crate) fn parse(text: Option<&str>) -> Result<Self, String> {
        match text.unwrap_or_default() {
            "" => Ok(Self::FirstSeen),
            LATEST_VERSION => Ok(Self::Latest),
            text => match text.trim().parse::<u64>() {
                Ok(number) => Ok(Self::Numbered(number.to_string())),
                Err(_) => Err(format!("{text:?} is not a version number, nor \"latest\"")),
            },
        }
    }

    pub(crate) fn number(&self) -> Option<&str> {
        match self {
            Self::Numbered(number) => Some(number),
            Self::FirstSeen | Self::FirstMatching | Self::Latest => None,
        }
    }

    /// Whether a version that does not match is passed over for an earlier one.
    pub(crate) fn may_be_earlier(&self) -> bool {
        matches!(self, Self::FirstMatching | Self::Latest)
    }
}

#[derive(Debug)]
pub(crate) struct Target {
    pub(crate) signature: &'static Signature,
    /// The model's name on the servers.
    pub(crate) name: String,
    pub(crate) version: Version,
    /// The deadline of each attempt. Zero is none.
    pub(crate) timeout: Duration,
    /// The most requests that the model has in flight on each server.
    pub(crate) max_in_flight: usize,
    /// The outputs to ask for, as indices into the signature's.
    pub(crate) outputs: Vec<usize>,
    /// The converters that the settings name, by tensor.
    pub(crate) converters: BTreeMap<&'static str, Conversion>,
}

impl Target {
    pub(crate) fn new(signature: &'static Signature, settings: &Settings) -> Result<Self> {
        let own = settings.for_model(signature.name);
        let invalid = |setting: &str, problem: String| {
            let problem = format!("`{setting}` for model `{}`: {problem}", signature.name);
            settings.invalid(setting, &problem)
        };

        let tensors = || signature.inputs.iter().chain(signature.outputs);
        let mut named = Vec::new();
        for name in own.outputs.iter().flatten() {
            let found = find("output", signature.outputs.iter(), name);
            named.push(found.map_err(|problem| invalid("outputs", problem))?);
        }
        let mut outputs: Vec<_> = (0..signature.outputs.len()).collect();
        outputs.retain(|&index| named.is_empty() || named.contains(&signature.outputs[index].name));

        let mut converters = BTreeMap::new();
        for (tensor, converter) in &own.converters {
            let invalid = |problem| invalid("converters", problem);
            let tensor = find("tensor", tensors(), tensor).map_err(invalid)?;
            let conversion = settings.registry.find(converter);
            converters.insert(tensor, conversion.map_err(|why| invalid(why.to_string()))?);
        }

        let version = Version::parse(own.version.as_deref().or(signature.version));
        let version = version.map(|version| match version {
            Version::Latest if !settings.follows_latest => Version::FirstMatching,
            version => version,
        });
        let most = settings.max_in_flight;
        let max_in_flight = own.max_in_flight.unwrap_or(most);
        if !(1..=most).contains(&max_in_flight) {
            let problem = format!(
                "it is {max_in_flight}, but must be from 1 to the client's `max_in_flight`, {most}"
            );
            return Err(invalid("max_in_flight", problem));
        }
        Ok(Self {
            signature,
            name: own.name.unwrap_or_else(|| signature.name.to_owned()),
            version: version.map_err(|problem| invalid("model_version", problem))?,
            timeout: own.timeout.unwrap_or(settings.timeout),
            max_in_flight,
            outputs,
            converters,
        })
    }
}

fn find<'a>(
    kind: &str,
    specs: impl Iterator<Item = &'a TensorSpec>,
    name: &str,
) -> Result<&'static str, String> {
    let known: Vec<_> = specs.map(|spec| spec.name).collect();
    let (wanted, _) = split_converter(name);
    let found = known.iter().copied().find(|&own| own == wanted);
    found.ok_or_else(|| format!("it has no {kind} `{name}`, only `{}`", known.join("`, `")))
}

/// The key by which versions sort: as numbers, so that `10` is later than `9`.
pub(crate) fn version_order(version: &str) -> Option<u64> {
    version.parse().ok()
}
