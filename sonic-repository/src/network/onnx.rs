//! Reads an ONNX file's inputs and outputs, and the names of its weights. The field numbers are
//! those of `onnx.proto`.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use sonic_schema::{Datatype, Diagnostic};
use sonic_text::{quoted, shown};

use super::interface::{Network, Port, TensorType};
use super::locate::NetworkFile;
use super::messages::{Dimension, KeyValue, ValueInfo};
use super::wire::Value::{Number, Until};
use super::wire::{self, Flaw, LIMITS, Reader};

const MODEL_IR_VERSION: u64 = 1;
const MODEL_PRODUCER_NAME: u64 = 2;
const MODEL_GRAPH: u64 = 7;
const MODEL_OPSET_IMPORT: u64 = 8;
const GRAPH_NODE: u64 = 1;
const GRAPH_INITIALIZER: u64 = 5;
const GRAPH_INPUT: u64 = 11;
const GRAPH_OUTPUT: u64 = 12;
const GRAPH_SPARSE_INITIALIZER: u64 = 15;
const NODE_ATTRIBUTE: u64 = 5;
const ATTRIBUTE_TENSOR: u64 = 5;
const ATTRIBUTE_GRAPH: u64 = 6;
const ATTRIBUTE_TENSORS: u64 = 10;
const ATTRIBUTE_GRAPHS: u64 = 11;
const SPARSE_VALUES: u64 = 1;
const TENSOR_NAME: u64 = 8;
const TENSOR_EXTERNAL_DATA: u64 = 13;
const TENSOR_DATA_LOCATION: u64 = 14;
const LOCATION_EXTERNAL: u64 = 1;

/// Before this version of the format, every weight is listed as an input, and none can be replaced.
const FIRST_IR_WITH_DEFAULTS: u64 = 4;

/// The exporters of scikit-learn's estimators, and of `XGBoost`'s and `LightGBM`'s, as they sign a file.
const ESTIMATOR_EXPORTERS: [&str; 2] = ["skl2onnx", "OnnxMLTools"];

/// Graphs nest in `If` and `Loop` nodes. Protobuf's own parser stops at about this depth.
const MAX_NESTING: usize = 33;

/// How files start that people take for a network, and what to do about each.
const LOOKALIKES: &[(&[u8], &str, &str)] = &[
    (
        b"version https://git-lfs",
        "a Git LFS pointer",
        "`git lfs pull` in its repository fetches the real file",
    ),
    (
        b"<",
        "a web page",
        "download it again, from the link to the raw file",
    ),
    (
        b"PK\x03\x04",
        "a zip archive",
        "unpack it, or export it to ONNX if PyTorch or Keras saved it",
    ),
    (b"\x1f\x8b", "a gzip archive", "unpack it first"),
];

impl NetworkFile {
    pub(super) fn read(&self) -> Result<Network, Diagnostic> {
        let shown = shown(&self.path);
        let cannot_read = |cause| Diagnostic::error(format!("cannot read {shown}: {cause}"));
        let (file, start, length) = open(&self.path).map_err(cannot_read)?;
        let graph = match Graph::of_model(&mut Reader::new(file, length), length) {
            Ok(graph) if graph.has_opset && !graph.outputs.is_empty() => graph,
            other => return Err(refusal(&shown, &start, other.err())),
        };
        let is_beside = |name: &Path| {
            (name.components()).all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        };
        if let Some(name) = graph.weight_files.iter().find(|name| !is_beside(name)) {
            let name = quoted(&name.to_string_lossy());
            return Err(Diagnostic::error(format!(
                "{shown} keeps weights in {name}, which is outside its folder"
            )));
        }
        let has_value = |input: &Port| graph.initializers.contains(&input.name);
        let (mut defaults, inputs): (Vec<_>, _) = graph.inputs.into_iter().partition(has_value);
        defaults.retain(|_| graph.ir_version >= FIRST_IR_WITH_DEFAULTS);
        Ok(Network {
            file: self.clone(),
            inputs,
            defaults,
            outputs: graph.outputs,
            weight_files: graph.weight_files,
            is_estimator: ESTIMATOR_EXPORTERS.contains(&graph.exporter.as_str()),
            labels: BTreeMap::new(),
            rewritten: None,
            loaded: OnceLock::new(),
        })
    }
}

/// The file at its start, with its first bytes and its length.
fn open(path: &Path) -> io::Result<(File, Vec<u8>, u64)> {
    let metadata = path.metadata()?;
    // A pipe or a device cannot be sought in, and may never end.
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let (mut file, mut start) = (File::open(path)?, Vec::new());
    file.by_ref().take(64).read_to_end(&mut start)?;
    file.rewind()?;
    Ok((file, start, metadata.len()))
}

/// Why a file is of no use. With no `flaw`, it is protobuf that lacks a part of a model.
fn refusal(shown: &str, start: &[u8], flaw: Option<Flaw>) -> Diagnostic {
    let error = |what: &str| Diagnostic::error(format!("{shown} {what}"));
    let again = "download, copy or export it again";
    let text = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start);
    let text = text.trim_ascii_start();
    if let Some((_, what, help)) = LOOKALIKES.iter().find(|(mark, ..)| text.starts_with(mark)) {
        return error(&format!("is {what}, not an ONNX network")).help(*help);
    }
    match (start.first(), flaw) {
        (_, Some(Flaw::Io(cause))) => error(&format!("cannot be read: {cause}")),
        (None, _) => error("is empty").help(again),
        // Exporters write fields in the order of their numbers, and the first is `ir_version`.
        (Some(&key), _) if key != 0x08 => error("is not an ONNX network")
            .help("a TensorFlow or PyTorch model has to be exported to ONNX first"),
        (_, Some(Flaw::CutShort)) => error("is cut short").help(again),
        (_, Some(Flaw::Malformed(offset))) => {
            let what = format!("is damaged near byte {offset}, or is not an ONNX network");
            error(&what).help(again)
        }
        (_, Some(Flaw::TooMuch)) => error(&format!(
            "has names and shapes that pass the limit of {LIMITS}"
        )),
        (_, None) => {
            error("lacks a graph's outputs or an operator set, so it may be cut short").help(again)
        }
    }
}

/// A model's outermost graph. The graphs within it add only to `weight_files`.
#[derive(Default)]
struct Graph {
    ir_version: u64,
    exporter: String,
    has_opset: bool,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    initializers: HashSet<String>,
    weight_files: BTreeSet<PathBuf>,
}

impl Graph {
    fn of_model(reader: &mut Reader, end: u64) -> wire::Result<Self> {
        let mut graph = Self::default();
        reader.fields(end, |reader, number, value| {
            match (number, value) {
                (MODEL_IR_VERSION, Number(version)) => graph.ir_version = version,
                (MODEL_PRODUCER_NAME, Until(end)) => graph.exporter = reader.text(end)?,
                (MODEL_OPSET_IMPORT, Until(_)) => graph.has_opset = true,
                (MODEL_GRAPH, Until(end)) => graph.read(reader, end, 0)?,
                _ => {}
            }
            Ok(())
        })?;
        Ok(graph)
    }

    fn read(&mut self, reader: &mut Reader, end: u64, depth: usize) -> wire::Result {
        if depth > MAX_NESTING {
            return Err(reader.malformed());
        }
        let is_outermost = depth == 0;
        reader.fields(end, |reader, number, value| {
            let Until(end) = value else { return Ok(()) };
            match number {
                GRAPH_INPUT if is_outermost => self.inputs.push(port(reader.message(end)?)),
                GRAPH_OUTPUT if is_outermost => self.outputs.push(port(reader.message(end)?)),
                GRAPH_INITIALIZER => self.weights(reader, end, is_outermost)?,
                GRAPH_SPARSE_INITIALIZER => each(reader, end, SPARSE_VALUES, |reader, end| {
                    self.weights(reader, end, is_outermost)
                })?,
                GRAPH_NODE => each(reader, end, NODE_ATTRIBUTE, |reader, end| {
                    self.attribute(reader, end, depth)
                })?,
                _ => {}
            }
            Ok(())
        })
    }

    fn attribute(&mut self, reader: &mut Reader, end: u64, depth: usize) -> wire::Result {
        reader.fields(end, |reader, number, value| match (number, value) {
            (ATTRIBUTE_TENSOR | ATTRIBUTE_TENSORS, Until(end)) => self.weights(reader, end, false),
            (ATTRIBUTE_GRAPH | ATTRIBUTE_GRAPHS, Until(end)) => self.read(reader, end, depth + 1),
            _ => Ok(()),
        })
    }

    /// Notes the file that holds a tensor's values, and its name if an input could have that name.
    fn weights(&mut self, reader: &mut Reader, end: u64, keeps_name: bool) -> wire::Result {
        let (mut location, mut is_external) = (None, false);
        reader.fields(end, |reader, number, value| {
            match (number, value) {
                (TENSOR_NAME, Until(end)) if keeps_name => {
                    self.initializers.insert(reader.text(end)?);
                }
                (TENSOR_DATA_LOCATION, Number(place)) => is_external = place == LOCATION_EXTERNAL,
                (TENSOR_EXTERNAL_DATA, Until(end)) => {
                    let entry: KeyValue = reader.message(end)?;
                    if entry.key == "location" {
                        location = Some(PathBuf::from(entry.value));
                    }
                }
                _ => {}
            }
            Ok(())
        })?;
        self.weight_files.extend(location.filter(|_| is_external));
        Ok(())
    }
}

/// Visits each message that has the field number `wanted`, with its end.
fn each(
    reader: &mut Reader,
    end: u64,
    wanted: u64,
    mut visit: impl FnMut(&mut Reader, u64) -> wire::Result,
) -> wire::Result {
    reader.fields(end, |reader, number, value| match value {
        Until(end) if number == wanted => visit(reader, end),
        _ => Ok(()),
    })
}

fn port(info: ValueInfo) -> Port {
    let declared = info.r#type.unwrap_or_default();
    let others = [
        (declared.sequence, "a sequence"),
        (declared.map, "a map"),
        (declared.sparse, "a sparse tensor"),
        (declared.optional, "an optional value"),
    ];
    let other = others.iter().find(|(field, _)| field.is_some());
    let tensor = declared.tensor.map(|tensor| {
        let dims = tensor.shape.map(|shape| shape.dim);
        // ONNX Runtime takes a name, no value or a negative one for any size, but takes 0 as it is.
        let size = |dim: &Dimension| dim.value.map_or(-1, |size| size.max(-1));
        TensorType {
            datatype: datatype(tensor.elem_type),
            shape: dims.as_ref().map(|dims| dims.iter().map(size).collect()),
            axis_names: dims.into_iter().flatten().map(|dim| dim.param).collect(),
        }
    });
    Port {
        name: info.name,
        tensor: tensor.ok_or(other.map_or("of no known type", |(_, what)| what)),
    }
}

fn datatype(number: i32) -> Result<Datatype, String> {
    Ok(match number {
        1 => Datatype::Fp32,
        2 => Datatype::Uint8,
        3 => Datatype::Int8,
        4 => Datatype::Uint16,
        5 => Datatype::Int16,
        6 => Datatype::Int32,
        7 => Datatype::Int64,
        8 => Datatype::Bytes,
        9 => Datatype::Bool,
        10 => Datatype::Fp16,
        11 => Datatype::Fp64,
        12 => Datatype::Uint32,
        13 => Datatype::Uint64,
        16 => Datatype::Bf16,
        14 => return Err("COMPLEX64".to_owned()),
        15 => return Err("COMPLEX128".to_owned()),
        17..=20 | 24 => return Err("FLOAT8".to_owned()),
        21 => return Err("UINT4".to_owned()),
        22 => return Err("INT4".to_owned()),
        _ => return Err(format!("of ONNX's type number {number}")),
    })
}
