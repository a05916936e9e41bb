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
    Named(String),
    /// Each server's highest that matches, as that changes.
    Latest,
}

impl Version {
    pub(crate) fn parse(text: Option<&str>) -> Result<Self, String> {
        match text.unwrap_or_default().trim() {
            "" => Ok(Self::FirstSeen),
            LATEST_VERSION => Ok(Self::Latest),
            text if text.contains(char::is_control) => Err(format!("{text:?} is not a version")),
            // Triton reads `01` as 1, and lists and names that as `1`.
            text => Ok(Self::Named(match text.parse::<u64>() {
                Ok(number) => number.to_string(),
                Err(_) => text.to_owned(),
            })),
        }
    }

    pub(crate) fn name(&self) -> Option<&str> {
        match self {
            Self::Named(name) => Some(name),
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

/// The key by which versions sort: the numbers in them, so that `v1.10` is later than `v1.9`.
pub(crate) fn version_order(version: &str) -> Vec<u64> {
    let numbers = version.split(|letter: char| !letter.is_ascii_digit());
    numbers.filter_map(|digits| digits.parse().ok()).collect()
}
