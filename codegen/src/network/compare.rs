//! Compares a config with its network, as the backend's `ValidateInputs` and `ValidateOutputs` do.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use sonic_proto::inference::ModelConfig;
use sonic_proto::inference::model_config::SchedulingChoice;
use sonic_proto::inference::model_sequence_batching::Control;
use sonic_proto::{numbered_datatype, split_converter};
use sonic_schema::{Config, Datatype, DeclaredTensor, Diagnostic, Severity, Side};
use sonic_text::{quoted, suggest};

use super::complete::not_a_tensor;
use super::{Network, Port, TensorType, message_of};

/// More would help nobody, and each takes time to draw.
const MAX_DIFFERENCES: usize = 100;

/// An error for each thing that keeps Triton from serving the network with this config, and a
/// warning for each that may.
pub(crate) fn differences(config: &Config, network: &Network) -> Vec<Diagnostic> {
    let mut comparison = Comparison {
        config,
        message: &message_of(config),
        network,
        inputs: by_name(network.inputs.iter().chain(&network.defaults)),
        outputs: by_name(&network.outputs),
        fed: HashSet::new(),
        found: Vec::new(),
    };
    comparison.whole_network();
    for tensor in config.inputs().iter().chain(&config.outputs()) {
        comparison.declared(tensor);
    }
    comparison.made_by_the_server();
    comparison.unfed_inputs();
    comparison
        .found
        .sort_by_key(|found| found.severity != Severity::Error);
    comparison.found.truncate(MAX_DIFFERENCES);
    comparison.found
}

fn by_name<'a>(ports: impl IntoIterator<Item = &'a Port>) -> HashMap<&'a str, &'a Port> {
    (ports.into_iter().map(|port| (port.name.as_str(), port))).collect()
}

struct Comparison<'a> {
    config: &'a Config,
    message: &'a ModelConfig,
    network: &'a Network,
    inputs: HashMap<&'a str, &'a Port>,
    outputs: HashMap<&'a str, &'a Port>,
    /// The network's inputs that the config accounts for.
    fed: HashSet<&'a str>,
    found: Vec<Diagnostic>,
}

impl<'a> Comparison<'a> {
    /// What is wrong whichever tensors the config lists.
    fn whole_network(&mut self) {
        let network = self.network;
        let sides = [
            (Side::Input, &network.inputs),
            (Side::Input, &network.defaults),
            (Side::Output, &network.outputs),
        ];
        for (side, ports) in sides {
            let refusal = |port: &Port| {
                Some(not_a_tensor(
                    network,
                    side,
                    port,
                    port.tensor.as_ref().err()?,
                ))
            };
            self.found.extend(ports.iter().filter_map(refusal));
        }
        let is_absent = |name: &&PathBuf| !network.file.path.with_file_name(name).is_file();
        for name in network.weight_files.iter().filter(is_absent) {
            let (file, name) = (network.shown(), quoted(&name.to_string_lossy()));
            let message = format!("{file} keeps weights in {name}, which is not beside it");
            self.found.push(Diagnostic::error(message));
        }
    }

    fn declared(&mut self, tensor: &DeclaredTensor<'_>) {
        let first = self.found.len();
        let (bare, converter) = split_converter(tensor.name);
        if converter.is_some() && !self.ports(tensor.side).contains_key(tensor.name) {
            if let Some(held) = self.find(tensor.side, bare, &tensor.to_string()) {
                self.found.push(Diagnostic::warning(format!(
                    "{tensor} has a converter's suffix, which `sonic-server` follows but Triton's ONNX backend refuses"
                )));
                self.shape(tensor, held);
            }
        } else if let Some(held) = self.find(tensor.side, tensor.name, &tensor.to_string()) {
            self.datatype(&tensor.to_string(), tensor.datatype, held);
            self.shape(tensor, held);
            if tensor.side == Side::Input {
                self.presence(tensor);
            }
        }
        for found in &mut self.found[first..] {
            *found = found.clone().at(self.config.source(), tensor.span());
        }
    }

    fn ports(&self, side: Side) -> &HashMap<&'a str, &'a Port> {
        match side {
            Side::Input => &self.inputs,
            Side::Output => &self.outputs,
        }
    }

    /// The network's tensor of this name, which the config calls `what`.
    fn find(&mut self, side: Side, name: &str, what: &str) -> Option<&'a TensorType> {
        if let Some(&port) = self.ports(side).get(name) {
            self.fed
                .extend((side == Side::Input).then_some(port.name.as_str()));
            return port.tensor.as_ref().ok();
        }
        let mut error = Diagnostic::error(format!("{what} is not in {}", self.network.shown()));
        // A suggestion compares every name, so none is made for an error that may not be shown.
        if self.found.len() < MAX_DIFFERENCES {
            let ports = match side {
                Side::Input => &self.network.inputs,
                Side::Output => &self.network.outputs,
            };
            error = error.help(suggest(name, ports.iter().map(|port| port.name.as_str())));
        }
        self.found.push(error);
        None
    }

    fn datatype(&mut self, what: &str, declared: Option<Datatype>, held: &TensorType) {
        // A config with no datatype breaks a rule of its own.
        let Some(declared) = declared.filter(|declared| held.datatype != Ok(*declared)) else {
            return;
        };
        let held = held
            .datatype
            .as_ref()
            .map_or_else(String::as_str, |held| held.wire_name());
        let file = self.network.shown();
        self.found.push(Diagnostic::error(format!(
            "{what} is {declared} in the config, but {held} in {file}"
        )));
    }

    fn shape(&mut self, tensor: &DeclaredTensor<'_>, held: &TensorType) {
        let mut scattered = self
            .message
            .batch_output
            .iter()
            .flat_map(|output| &output.target_name);
        let is_scattered = tensor.side == Side::Output && scattered.any(|name| name == tensor.name);
        if is_scattered || tensor.dims.is_empty() {
            return;
        }
        let (file, dims) = (
            self.network.shown(),
            tensor.reshape.as_ref().unwrap_or(&tensor.dims),
        );
        let batch = (self.message.max_batch_size > 0).then_some(-1);
        let full: Vec<i64> = batch.into_iter().chain(dims.iter().copied()).collect();
        let differs = |shape: &[i64]| {
            let how = match (batch, &tensor.reshape) {
                (None, None) => "",
                (None, Some(_)) => ", after its `reshape`",
                (Some(_), None) => ", with the batch axis",
                (Some(_), Some(_)) => ", with the batch axis and after its `reshape`",
            };
            format!("{tensor} has the shape {full:?} in the config{how}, but {shape:?} in {file}")
        };
        let found = match (held.shape.as_deref(), tensor.side) {
            (Some([-1]), _) if tensor.allow_ragged_batch => return,
            (_, Side::Input) if tensor.allow_ragged_batch => Diagnostic::error(format!(
                "{tensor} is ragged, so its shape in {file} has to be [-1]"
            )),
            (Some([]), _) | (None, Side::Input) if dims.iter().all(|&size| size == 1) => return,
            (Some([]), _) => Diagnostic::error(differs(&[])).help("a scalar has `dims: [ 1 ]`"),
            (None, Side::Input) => Diagnostic::error(format!(
                "{tensor} has no declared shape in {file}, so Triton takes it for a scalar"
            )),
            (None, Side::Output) => Diagnostic::warning(format!(
                "{tensor} has no declared shape in {file}, so its shape is not compared"
            )),
            (Some(shape), _) if shape == full => return,
            (Some(shape @ [first, ..]), _) if batch.is_some() && *first != -1 => {
                Diagnostic::error(differs(shape))
                    .help("the network's first axis is fixed, so `max_batch_size` has to be 0")
            }
            (Some(shape), side) if admits(shape, &full) => match side {
                Side::Input => return,
                // ONNX Runtime works out what sizes it can, and the backend wants those exactly.
                Side::Output => Diagnostic::warning(differs(shape)).help(
                    "Triton refuses this, unless ONNX Runtime can work out that the size is fixed",
                ),
            },
            (Some(shape), _) => Diagnostic::error(differs(shape)),
        };
        self.found.push(found);
    }

    /// An input is optional if, and only if, the network has a value for it.
    fn presence(&mut self, input: &DeclaredTensor<'_>) {
        let has_default = (self.network.defaults.iter()).any(|port| port.name == input.name);
        let file = self.network.shown();
        let problem = match (input.optional, has_default) {
            (true, false) => {
                format!("{input} is optional, but {file} has no value of its own for it")
            }
            (false, true) => {
                format!("{input} has to be `optional`, since {file} has a value for it")
            }
            (true, true) if self.message.max_batch_size != 0 || input.allow_ragged_batch => {
                format!(
                    "{input} is optional, which Triton's ONNX backend allows only without batching"
                )
            }
            _ => return,
        };
        self.found.push(Diagnostic::error(problem));
    }

    /// The tensors that no client sees: batch inputs, and a sequence's controls and state.
    fn made_by_the_server(&mut self) {
        let named = |kind: &str, name: &str| format!("the {kind} {}", quoted(name));
        for batch_input in &self.message.batch_input {
            if batch_input.target_name.len() > 1 {
                let problem = "Triton's ONNX backend needs a `batch_input` for each `target_name`";
                self.found
                    .push(Diagnostic::error(problem).at(self.config.source(), 0..0));
            }
            for name in &batch_input.target_name {
                self.hidden(
                    Side::Input,
                    name,
                    &named("batch input", name),
                    numbered_datatype(batch_input.data_type),
                );
            }
        }
        let Some(SchedulingChoice::SequenceBatching(sequences)) = &self.message.scheduling_choice
        else {
            return;
        };
        for input in &sequences.control_input {
            let (what, datatype) = (
                named("control", &input.name),
                input.control.first().and_then(control_type),
            );
            let Some(held) = self.hidden(Side::Input, &input.name, &what, datatype) else {
                continue;
            };
            let shape = held.shape.as_deref().unwrap_or_default();
            if shape.get(usize::from(self.message.max_batch_size > 0)..) != Some(&[1]) {
                self.found.push(Diagnostic::error(format!(
                    "{what} has the shape {shape:?} in {}, but a control's is [1], after any batch axis",
                    self.network.shown()
                )));
            }
        }
        for state in &sequences.state {
            for (side, name) in [
                (Side::Input, &state.input_name),
                (Side::Output, &state.output_name),
            ] {
                self.hidden(
                    side,
                    name,
                    &named(&format!("state's {side}"), name),
                    numbered_datatype(state.data_type),
                );
            }
        }
    }

    fn hidden(
        &mut self,
        side: Side,
        name: &str,
        what: &str,
        datatype: Option<Datatype>,
    ) -> Option<&'a TensorType> {
        let held = self.find(side, name, what)?;
        self.datatype(what, datatype, held);
        Some(held)
    }

    fn unfed_inputs(&mut self) {
        let inputs = self.network.inputs.iter();
        for port in inputs.filter(|port| !self.fed.contains(port.name.as_str())) {
            let (file, name) = (self.network.shown(), quoted(&port.name));
            let message = format!("{file} has an input {name}, which the config lacks");
            self.found.push(Diagnostic::error(message));
        }
    }
}

/// Whether every size that the network fixes is the config's too.
fn admits(network: &[i64], config: &[i64]) -> bool {
    let agrees = |(&held, &declared): (&i64, &i64)| held == -1 || held == declared;
    network.len() == config.len() && network.iter().zip(config).all(agrees)
}

/// A flag's type is that of its values for false and true. An id's is declared.
fn control_type(control: &Control) -> Option<Datatype> {
    let flags = [
        (control.int32_false_true.len(), Datatype::Int32),
        (control.fp32_false_true.len(), Datatype::Fp32),
        (control.bool_false_true.len(), Datatype::Bool),
    ];
    let flag = flags.into_iter().find(|&(values, _)| values > 0);
    (flag.map(|(_, datatype)| datatype)).or_else(|| numbered_datatype(control.data_type))
}
