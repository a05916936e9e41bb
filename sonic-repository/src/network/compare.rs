//! Compares a config with its network, as the backend's `ValidateInputs` and `ValidateOutputs` do.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use sonic_proto::split_converter;
use sonic_schema::{
    Config, Datatype, DeclaredTensor, Diagnostic, Diagnostics, Entry, Report, Side, Span,
    datatype_of,
};
use sonic_text::{quoted, suggest};

use super::interface::{Network, Port, TensorType};
use crate::fields::FLAG_VALUES;

/// Gives an error for each thing that keeps Triton from serving the network with this config, or
/// else a warning for each that may.
pub(super) fn compare(config: &Config, network: &Network) -> Result<Vec<Diagnostic>, Diagnostics> {
    let batch_outputs = config.root().all("batch_output");
    let scattered = batch_outputs.flat_map(|output| output.message().all("target_name"));
    let defaults = network.defaults.iter().map(|port| (Side::Input, port));
    let ports: Vec<_> = network.ports().chain(defaults).collect();
    let by_name = (ports.iter()).map(|&(side, port)| ((side, port.name.as_str()), port));
    let mut comparison = Comparison {
        config,
        max_batch_size: config.max_batch_size(),
        scattered: scattered.map(Entry::text).collect(),
        network,
        file: network.shown(),
        ports: by_name.collect(),
        fed: HashSet::new(),
        place: None,
        report: Report::default(),
    };
    comparison.whole_network(&ports);
    for tensor in config.inputs().iter().chain(&config.outputs()) {
        comparison.place = Some(tensor.span());
        comparison.declared(tensor);
    }
    comparison.place = None;
    comparison.made_by_the_server();
    comparison.unfed_inputs();
    comparison.report.finish()
}

struct Comparison<'a> {
    config: &'a Config,
    max_batch_size: i64,
    /// The outputs that a `batch_output` divides among the requests.
    scattered: HashSet<&'a str>,
    network: &'a Network,
    /// The network's path, for messages.
    file: String,
    ports: HashMap<(Side, &'a str), &'a Port>,
    /// The network's inputs that the config accounts for.
    fed: HashSet<&'a str>,
    /// Where the config declares the tensor that is being compared.
    place: Option<Span>,
    report: Report,
}

impl<'a> Comparison<'a> {
    fn push(&mut self, difference: Diagnostic) {
        self.report.push(match self.place.clone() {
            Some(span) => difference.at(self.config.source(), span),
            None => difference,
        });
    }

    /// What is wrong whichever tensors the config lists.
    fn whole_network(&mut self, ports: &[(Side, &Port)]) {
        let network = self.network;
        for &(side, port) in ports {
            if let Err(error) = network.tensor(side, port) {
                self.push(error);
            }
        }
        let is_absent = |name: &&PathBuf| !network.file.path.with_file_name(name).is_file();
        for name in network.weight_files.iter().filter(is_absent) {
            let (file, name) = (&self.file, quoted(&name.to_string_lossy()));
            let message = format!("{file} keeps weights in {name}, which is not beside it");
            self.push(Diagnostic::error(message));
        }
    }

    fn declared(&mut self, tensor: &DeclaredTensor<'_>) {
        let (side, what) = (tensor.side, tensor.to_string());
        let (bare, converter) = split_converter(tensor.name);
        if converter.is_some() && !self.ports.contains_key(&(side, tensor.name)) {
            if let Some(held) = self.find(side, bare, &what, None) {
                self.push(Diagnostic::warning(format!(
                    "{tensor} has a converter's suffix, which `sonic-server` follows but Triton's ONNX backend refuses"
                )));
                self.shape(tensor, held);
            }
        } else if let Some(held) = self.find(side, tensor.name, &what, tensor.datatype) {
            self.shape(tensor, held);
            if side == Side::Input {
                self.presence(tensor);
            }
        }
    }

    /// The network's tensor of this name, which the config calls `what` and gives `datatype`.
    fn find(
        &mut self,
        side: Side,
        name: &str,
        what: &str,
        datatype: Option<Datatype>,
    ) -> Option<&'a TensorType> {
        let Some(&port) = self.ports.get(&(side, name)) else {
            // A suggestion compares every name, so none is made for an error that is not shown.
            if !self.report.is_full() {
                let own = self.network.ports().filter(|&(own, _)| own == side);
                let help = suggest(name, own.map(|(_, port)| port.name.as_str()));
                self.push(Diagnostic::error(format!("{what} is not in {}", self.file)).help(help));
            }
            return None;
        };
        self.fed
            .extend((side == Side::Input).then_some(&*port.name));
        let tensor = port.tensor.as_ref().ok()?;
        // A config with no datatype breaks a rule of its own.
        if let Some(declared) = datatype.filter(|declared| tensor.datatype != Ok(*declared)) {
            let (held, file) = (tensor.datatype.as_ref(), &self.file);
            let held = held.map_or_else(String::as_str, |held| held.wire_name());
            let message = format!("{what} is {declared} in the config, but {held} in {file}");
            self.push(Diagnostic::error(message));
        }
        Some(tensor)
    }

    fn shape(&mut self, tensor: &DeclaredTensor<'_>, held: &TensorType) {
        let is_scattered = tensor.side == Side::Output && self.scattered.contains(tensor.name);
        if is_scattered || tensor.dims.is_empty() {
            return;
        }
        let (file, dims) = (&self.file, tensor.reshape.as_ref().unwrap_or(&tensor.dims));
        let batch = (self.max_batch_size > 0).then_some(-1);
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
        self.push(found);
    }

    /// An input is optional if, and only if, the network has a value for it.
    fn presence(&mut self, input: &DeclaredTensor<'_>) {
        let has_default = (self.network.defaults.iter()).any(|port| port.name == input.name);
        let file = &self.file;
        let problem = match (input.optional, has_default) {
            (true, false) => {
                format!("{input} is optional, but {file} has no value of its own for it")
            }
            (false, true) => {
                format!("{input} has to be `optional`, since {file} has a value for it")
            }
            (true, true) if self.max_batch_size != 0 || input.allow_ragged_batch => format!(
                "{input} is optional, which Triton's ONNX backend allows only without batching"
            ),
            _ => return,
        };
        self.push(Diagnostic::error(problem));
    }

    /// The tensors that no client sees: batch inputs, and a sequence's controls and state.
    fn made_by_the_server(&mut self) {
        let named = |kind: &str, name: &str| format!("the {kind} {}", quoted(name));
        let (config, root) = (self.config, self.config.root());
        for batch_input in root.all("batch_input").map(Entry::message) {
            if batch_input.all("target_name").count() > 1 {
                let problem = "Triton's ONNX backend needs a `batch_input` for each `target_name`";
                self.push(Diagnostic::error(problem).at(config.source(), 0..0));
            }
            for name in batch_input.all("target_name").map(Entry::text) {
                let what = named("batch input", name);
                self.find(Side::Input, name, &what, datatype_of(batch_input));
            }
        }
        let sequences = root.message("sequence_batching");
        for input in sequences.all("control_input").map(Entry::message) {
            let name = input.text("name");
            let datatype = input.all("control").next().and_then(control_type);
            let what = named("control", name);
            let Some(held) = self.find(Side::Input, name, &what, datatype) else {
                continue;
            };
            let shape = held.shape.as_deref().unwrap_or_default();
            if shape.get(usize::from(self.max_batch_size > 0)..) != Some(&[1]) {
                self.push(Diagnostic::error(format!(
                    "{what} has the shape {shape:?} in {}, but a control's is [1], after any batch axis",
                    self.file
                )));
            }
        }
        for state in sequences.all("state").map(Entry::message) {
            for (side, field) in [(Side::Input, "input_name"), (Side::Output, "output_name")] {
                let what = named(&format!("state's {side}"), state.text(field));
                self.find(side, state.text(field), &what, datatype_of(state));
            }
        }
    }

    fn unfed_inputs(&mut self) {
        for Port { name, .. } in &self.network.inputs {
            if !self.fed.contains(name.as_str()) {
                let (file, name) = (&self.file, quoted(name));
                let message = format!("{file} has an input {name}, which the config lacks");
                self.push(Diagnostic::error(message));
            }
        }
    }
}

/// Whether every size that the network fixes is the config's too.
fn admits(network: &[i64], config: &[i64]) -> bool {
    let agrees = |(&held, &declared): (&i64, &i64)| held == -1 || held == declared;
    network.len() == config.len() && network.iter().zip(config).all(agrees)
}

/// A flag's type is that of its values for false and true. An id's is declared.
fn control_type(control: &Entry) -> Option<Datatype> {
    let fields = control.message();
    let mut flags = FLAG_VALUES.into_iter();
    let flag = flags.find_map(|(list, datatype)| fields.get(list).map(|_| datatype));
    flag.or(datatype_of(fields))
}
