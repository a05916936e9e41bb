//! Runs a network on rten, which is pure Rust and so needs no set-up.

mod exact;
mod values;
mod weights;

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::File;
use std::process;
use std::sync::OnceLock;

use rten::{Model, ModelOptions, NodeId, RunError, RunOptions};
use rten_onnx::onnx::ModelProto;
use sonic_proto::Datatype;
use sonic_repository::network::Network;
use sonic_schema::is_onnx_file;
use sonic_text::quoted;

use self::weights::Weights;
use super::Runner;
use crate::array::Array;
use crate::engine::Fault;
use crate::threads::Threads;

const NAME: &str = "rten 0.28";

/// What to do about all that rten lacks.
const CURE: &str = "Use ONNX Runtime: `pip install onnxruntime`, and set ORT_DYLIB_PATH to its \
    `capi/libonnxruntime.so.*`. The Python package `sonic` has it already";

#[derive(Debug)]
pub(super) struct Rten {
    model: Model,
    /// The outputs' datatypes in the file, of which rten keeps no record.
    datatypes: HashMap<String, Datatype>,
}

impl Rten {
    pub(super) fn load(network: &Network) -> Result<Self, String> {
        let refusal = |why: String| format!("rten cannot load it: {why}. {CURE}");
        // An operator that is lacking says more than the strings that it would make.
        let model = load_exactly(network).map_err(refusal)?;
        let mut datatypes = HashMap::new();
        for port in network.inputs.iter().chain(&network.outputs) {
            match port.datatype() {
                Some(Datatype::Bytes) => {
                    return Err(refusal(format!("{} holds strings", quoted(&port.name))));
                }
                datatype => datatypes.extend(datatype.map(|own| (port.name.clone(), own))),
            }
        }
        Ok(Self { model, datatypes })
    }

    fn node(&self, name: &str, among: &[NodeId]) -> Option<NodeId> {
        (self.model.find_node(name)).filter(|node| among.contains(node))
    }
}

fn load_exactly(network: &Network) -> Result<Model, String> {
    let path = &network.file.path;
    let parsed = match &network.rewritten {
        Some(contents) => ModelProto::parse_buf(contents),
        None => ModelProto::parse_file(File::open(path).map_err(text)?),
    };
    let mut parsed = parsed.map_err(text)?;
    let (mut weights, mut options) = (Weights::beside(path), options());
    let is_changed = exact::enforce(&mut parsed, &mut weights)? || network.rewritten.is_some();
    // rten tells the format of a file by its name.
    if is_changed || !is_onnx_file(path) {
        let changed = parsed.write_buf().map_err(text)?;
        drop(parsed);
        weights.read_into(&mut options)?;
        options.load(changed).map_err(text)
    } else {
        drop(parsed);
        options.load_file(path).map_err(text)
    }
}

/// rten optimises a network on a global pool of threads, which the child of a fork does not have.
fn options() -> ModelOptions {
    static HAS_POOL: OnceLock<u32> = OnceLock::new();
    let mut options = ModelOptions::with_all_ops();
    options.enable_optimization(*HAS_POOL.get_or_init(process::id) == process::id());
    options
}

fn text(error: impl Display) -> String {
    error.to_string()
}

impl Runner for Rten {
    fn run(
        &self,
        inputs: &[(&str, Array)],
        outputs: &[&str],
        threads: &Threads,
    ) -> Result<Vec<Array>, Fault> {
        let mut given = Vec::new();
        for (position, (name, array)) in inputs.iter().enumerate() {
            let refuse = |why| Fault::Input(position, format!("{why}. {CURE}"));
            let unsettable = || refuse("rten cannot set this input, so leave it out".to_owned());
            let node = self.node(name, self.model.input_ids());
            let node = node.ok_or_else(unsettable)?;
            given.push((node, values::to_value(array).map_err(refuse)?.into()));
        }
        let (mut nodes, mut datatypes) = (Vec::new(), Vec::new());
        for (position, &name) in outputs.iter().enumerate() {
            let node = self.node(name, self.model.output_ids());
            let lacking = || Fault::Output(position, format!("rten cannot give it. {CURE}"));
            let (node, &datatype) = node.zip(self.datatypes.get(name)).ok_or_else(lacking)?;
            nodes.push(node);
            datatypes.push(datatype);
        }

        let options = RunOptions::default().with_thread_pool(Some(threads.pool()));
        let made = self.model.run(given, &nodes, Some(options));
        let made = made.map_err(|error| fault(&error))?;
        let array = |(position, (value, datatype))| {
            values::to_array(value, datatype).map_err(|why| Fault::Output(position, why))
        };
        let typed = made.into_iter().zip(datatypes);
        typed.enumerate().map(array).collect()
    }

    fn engine(&self) -> &'static str {
        NAME
    }

    fn metadata(&self, key: &str) -> Option<String> {
        self.model.metadata().get(key).map(str::to_owned)
    }
}

fn fault(error: &RunError) -> Fault {
    if let Some(finding) = exact::finding(error) {
        return Fault::Network(format!("{finding}. {CURE}"));
    }
    // rten learns only in a run that an operator lacks a type or a mode, and says so only in words.
    let said = error.to_string();
    if said.contains(": unsupported ") || said.contains(": conversion error ") {
        Fault::Unsupported(format!("rten cannot run it: {said}. {CURE}"))
    } else {
        Fault::Network(said)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_name_has_the_version_that_is_built() {
        let version = super::NAME.strip_prefix("rten ").unwrap();
        let lock = concat!(env!("CARGO_MANIFEST_DIR"), "/../Cargo.lock");
        let lock = std::fs::read_to_string(lock).unwrap();
        assert!(lock.contains(&format!("name = \"rten\"\nversion = \"{version}.")));
    }
}
