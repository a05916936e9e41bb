//! The model that a handle calls: its signature with the settings applied.

use std::collections::BTreeMap;

use sonic_proto::split_converter;

use crate::convert::Conversion;
use crate::model::{Signature, TensorSpec};
use crate::{Result, Settings};

#[derive(Debug)]
pub(crate) struct Target {
    pub(crate) signature: &'static Signature,
    /// The model's name on the servers.
    pub(crate) name: String,
    pub(crate) version: Option<String>,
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

        let mut outputs: Vec<_> = (0..signature.outputs.len()).collect();
        if let Some(names) = own.outputs.filter(|names| !names.is_empty()) {
            let named = names
                .iter()
                .map(|name| find("output", signature.outputs.iter(), name));
            let named = named
                .collect::<Result<Vec<_>, _>>()
                .map_err(|problem| invalid("outputs", problem))?;
            outputs.retain(|&index| named.contains(&signature.outputs[index].name));
        }

        let mut converters = BTreeMap::new();
        for (tensor, converter) in &own.converters {
            let tensor = find(
                "tensor",
                signature.inputs.iter().chain(signature.outputs),
                tensor,
            )
            .map_err(|problem| invalid("converters", problem))?;
            let conversion = settings.registry.find(converter);
            converters.insert(
                tensor,
                conversion.map_err(|error| invalid("converters", error.to_string()))?,
            );
        }

        let version = own.version.or_else(|| signature.version.map(str::to_owned));
        let version = version.filter(|version| !version.is_empty());
        let version = version.map(|version| match version.trim().parse::<u64>() {
            Ok(number) => Ok(number.to_string()),
            Err(_) => Err(invalid(
                "model_version",
                format!("{version:?} is not a version number"),
            )),
        });
        Ok(Self {
            signature,
            name: own.name.unwrap_or_else(|| signature.name.to_owned()),
            version: version.transpose()?,
            outputs,
            converters,
        })
    }
}

fn find<'a>(
    kind: &str,
    specs: impl Iterator<Item = &'a TensorSpec> + Clone,
    name: &str,
) -> Result<&'static str, String> {
    let names = specs.map(|spec| spec.name);
    names
        .clone()
        .find(|known| *known == split_converter(name).0)
        .ok_or_else(|| {
            let known: Vec<_> = names.collect();
            format!("it has no {kind} `{name}`, only `{}`", known.join("`, `"))
        })
}
