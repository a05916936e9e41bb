//! Puts a config and one version's network together, as Triton does for each version by itself.

use std::path::Path;

use prost::Message;
use sonic_proto::DIMS_PREFIX;
use sonic_proto::inference::model_config::SchedulingChoice;
use sonic_proto::inference::{ModelConfig, ModelDynamicBatching, ModelTensorReshape};
use sonic_schema::{Config, Datatype, Diagnostic, Diagnostics, Entry, ParseOptions, Side, Source};
use sonic_text::quoted;

use super::batching::{Batching, Rows, batching};
use super::compare::compare;
use super::interface::{Network, Port};
use super::links::{self, Confirm};
use super::local::Host;
use super::locate::NetworkFile;
use crate::backend::ONNX_PLATFORM;
use crate::metadata::declare;

const SCHEDULERS: [&str; 3] = [
    "dynamic_batching",
    "sequence_batching",
    "ensemble_scheduling",
];

/// How a program wants configs read, or made from a network.
#[derive(Clone, Copy)]
pub struct Reading {
    /// How strictly a config's text is read.
    pub options: ParseOptions,
    /// The user's limit for a config that is completed, which overrides the config's own.
    pub max_batch_size: Option<i32>,
    /// What will run the network.
    pub host: Host,
    /// Runs a network to see whether its first axis is a batch. This crate has no engine.
    pub trial: fn(&Network) -> Rows,
    /// Runs a network to see which of its axes have to agree.
    pub confirm_links: Confirm,
    /// Shows a warning.
    pub warn: fn(&Diagnostic),
}

impl Reading {
    /// Reads a config's file. Triton takes an absent one for an empty one.
    pub(crate) fn config_or_empty(self, file: &Path) -> Result<Config, Diagnostics> {
        if file.exists() {
            Config::load(file, self.options)
        } else {
            Config::parse(Source::new(file, ""), self.options)
        }
    }
}

/// A network, and a whole config with which Triton would serve it.
pub struct Fit {
    pub(crate) config: Config,
    pub(crate) network: Network,
    /// What was decided about the batch axis, if the config had to be completed.
    pub decision: Option<Batching>,
    /// The differences that may keep Triton from serving the network.
    pub warnings: Vec<Diagnostic>,
}

impl Fit {
    /// Reads the network, completes the config if it is sparse, and compares the two.
    ///
    /// # Errors
    ///
    /// If the network cannot be read, or Triton would not serve it with what the config says.
    pub fn new(config: &Config, file: &NetworkFile, reading: Reading) -> Result<Self, Diagnostics> {
        let network = match reading.host {
            Host::Triton => file.read()?,
            Host::Local(measure) => {
                let mut network = file.read_locally()?;
                network.correct_shapes(measure)?;
                network
            }
        };
        let (config, decision) = if is_sparse(config) {
            let (whole, decision) = complete(config, &network, reading)?;
            (whole, Some(decision))
        } else {
            (config.clone(), None)
        };
        Ok(Self {
            warnings: compare(&config, &network)?,
            config,
            network,
            decision,
        })
    }
}

/// Whether the backend would complete the config.
pub(crate) fn is_sparse(config: &Config) -> bool {
    !missing_sides(config).is_empty()
}

/// A side with any tensor at all is left as it is.
fn missing_sides(config: &Config) -> Vec<Side> {
    let lacks = |field| config.root().get(field).is_none();
    let inputs = (lacks("input") && lacks("batch_input")).then_some(Side::Input);
    let outputs = lacks("output").then_some(Side::Output);
    inputs.into_iter().chain(outputs).collect()
}

/// The whole config, as the backend's `AutoCompleteConfig` makes it, and what was decided about the
/// batch axis.
pub(super) fn complete(
    config: &Config,
    network: &Network,
    reading: Reading,
) -> Result<(Config, Batching), Diagnostics> {
    let (sides, mut missing) = (missing_sides(config), Vec::new());
    for (side, port) in network.ports().filter(|(side, _)| sides.contains(side)) {
        missing.push((side, &port.name, declarable(network, side, port)?));
    }
    if sides.contains(&Side::Input) && network.inputs.is_empty() {
        return Err(Diagnostic::error(format!("{} takes no input", network.shown())).into());
    }

    let root = config.root();
    let written = root.set("max_batch_size").map(Entry::integer);
    let written = written.and_then(|size| size.try_into().ok());
    let asked = reading.max_batch_size.or(written);
    let decision = batching(network, asked, reading.trial, reading.host)?;
    let size = decision.max_batch_size;
    let mut added = ModelConfig::default();
    for (side, name, (datatype, shape)) in missing {
        // `dims` cannot be empty, so one number travels as a list of one. With no batch axis the
        // backend sees to that by itself, and Triton refuses the `reshape`.
        let (dims, reshape) = match (shape, size > 0) {
            ([] | [_], true) => (&[1][..], Some(ModelTensorReshape::default())),
            ([], false) => (&[1][..], None),
            ([_, dims @ ..], true) | (dims, false) => (dims, None),
        };
        declare(&mut added, side, name, datatype, dims, reshape);
    }
    // Links that the config writes itself stand alone, so that one can overrule the network's.
    if !(config.parameters().keys()).any(|key| key.starts_with(DIMS_PREFIX)) {
        added.parameters = links::parameters(network, &sides, size > 0, reading.confirm_links);
    }
    if root.set("name").is_none() {
        config.name().clone_into(&mut added.name);
    }
    if config.platform().is_empty() && config.backend().is_empty() {
        ONNX_PLATFORM.clone_into(&mut added.platform);
    }
    if size > 1 && SCHEDULERS.iter().all(|field| root.get(field).is_none()) {
        let batching = ModelDynamicBatching::default();
        added.scheduling_choice = Some(SchedulingChoice::DynamicBatching(batching));
    }
    let whole = config.completed(size, &added.encode_to_vec())?;
    Ok((whole.with_labels(network.labels.clone()), decision))
}

/// A port's datatype and shape, if a config can say them.
fn declarable<'a>(
    network: &Network,
    side: Side,
    port: &'a Port,
) -> Result<(Datatype, &'a [i64]), Diagnostic> {
    let tensor = network.tensor(side, port)?;
    let (what, help) = match (&tensor.datatype, &tensor.shape, side) {
        (Err(name), ..) => (
            format!("is {name}, a datatype that Triton lacks"),
            "export the network with a `Cast` to or from another type",
        ),
        (_, None, Side::Input) => (
            "has no declared shape, not even a rank".to_owned(),
            "export the network with shapes; an axis of any size takes a name",
        ),
        (_, None, Side::Output) => (
            "has no declared shape, not even a rank".to_owned(),
            "`onnx.shape_inference.infer_shapes_path` can add it; or list the outputs in a config.pbtxt",
        ),
        (_, Some(shape), _) if shape.contains(&0) => (
            format!("has the shape {shape:?}, and Triton allows no size of 0"),
            "if 0 stands for any size, export the network with a name for that axis",
        ),
        (Ok(datatype), Some(shape), _) => return Ok((*datatype, shape)),
    };
    let (name, file) = (quoted(&port.name), network.shown());
    Err(Diagnostic::error(format!("{side} {name} of {file} {what}")).help(help))
}
