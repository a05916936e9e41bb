//! Takes the `ZipMap` off the end of a classifier, so that its probabilities are a tensor.
//!
//! skl2onnx and onnxmltools end a classifier with one by default, and it makes a map for each row.
//! The messages here have those fields of `onnx.proto` that bear on what a network computes.

use prost::bytes::Bytes;
use prost::{DecodeError, Message};

use super::messages::{DeclaredTensor, Type, ValueInfo};

/// ONNX's number for `FP32`, which is all that a `ZipMap` takes.
const FLOAT: i32 = 1;

/// A network that has lost one `ZipMap` or more.
pub(super) struct Unzipped {
    pub contents: Vec<u8>,
    /// The name of each output that is now a tensor, and the labels of its columns.
    pub outputs: Vec<(String, Vec<String>)>,
}

/// `None` if no output is made by a `ZipMap` alone.
pub(super) fn unzip(contents: Bytes) -> Result<Option<Unzipped>, DecodeError> {
    let mut model = Model::decode(contents)?;
    let graph = model.graph.get_or_insert_default();
    let mut outputs = Vec::new();
    for position in 0..graph.output.len() {
        let name = ValueInfo::decode(graph.output[position].clone())?.name;
        let nodes = graph.node.iter().cloned().map(Node::decode);
        let nodes = nodes.collect::<Result<Vec<_>, _>>()?;
        let Some(chain) = chain_to(&name, &nodes) else {
            continue;
        };
        let zipmap = &nodes[chain[chain.len() - 1]];
        outputs.push((name.clone(), zipmap.labels()?));

        let is_gone = |value: &String| chain.iter().any(|&own| nodes[own].output.contains(value));
        let is_stale =
            |info: &Bytes| ValueInfo::decode(&info[..]).is_ok_and(|own| is_gone(&own.name));
        graph.value_info.retain(|info| !is_stale(info));
        graph.output[position] = floats(&name).encode_to_vec().into();
        let mut positions = 0..;
        (graph.node).retain(|_| positions.next().is_some_and(|own| !chain.contains(&own)));
        let identity = Node {
            input: zipmap.input.clone(),
            output: vec![name],
            op_type: "Identity".to_owned(),
            attribute: Vec::new(),
        };
        graph.node.push(identity.encode_to_vec().into());
    }
    Ok((!outputs.is_empty()).then(|| Unzipped {
        contents: model.encode_to_vec(),
        outputs,
    }))
}

/// The positions of the nodes from `output` back to its `ZipMap`, if no other node needs them.
fn chain_to(output: &String, nodes: &[Node]) -> Option<Vec<usize>> {
    let (mut chain, mut value) = (Vec::new(), output);
    // A node comes after those that it reads, so this ends even in a file with a cycle.
    for (position, node) in nodes.iter().enumerate().rev() {
        if !node.output.contains(value) {
            continue;
        }
        let readers = nodes.iter().filter(|own| own.input.contains(value));
        if readers.count() != usize::from(!chain.is_empty()) {
            return None;
        }
        chain.push(position);
        match (node.op_type.as_str(), &node.input[..]) {
            ("ZipMap", [_]) => return Some(chain),
            ("Identity" | "Cast", [input]) => value = input,
            _ => return None,
        }
    }
    None
}

fn floats(name: &str) -> ValueInfo {
    let tensor = DeclaredTensor {
        elem_type: FLOAT,
        shape: None,
    };
    ValueInfo {
        name: name.to_owned(),
        r#type: Some(Type {
            tensor: Some(tensor),
            ..Type::default()
        }),
    }
}

#[derive(Message)]
struct Model {
    #[prost(int64, tag = "1")]
    ir_version: i64,
    #[prost(message, optional, tag = "7")]
    graph: Option<Graph>,
    #[prost(bytes = "bytes", repeated, tag = "8")]
    opset_import: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "14")]
    metadata_props: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "25")]
    functions: Vec<Bytes>,
}

#[derive(Message)]
struct Graph {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    node: Vec<Bytes>,
    #[prost(bytes = "bytes", tag = "2")]
    name: Bytes,
    #[prost(bytes = "bytes", repeated, tag = "5")]
    initializer: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "11")]
    input: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "12")]
    output: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "13")]
    value_info: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "15")]
    sparse_initializer: Vec<Bytes>,
}

#[derive(Message)]
struct Node {
    #[prost(string, repeated, tag = "1")]
    input: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    output: Vec<String>,
    #[prost(string, tag = "4")]
    op_type: String,
    #[prost(bytes = "bytes", repeated, tag = "5")]
    attribute: Vec<Bytes>,
}

impl Node {
    /// A `ZipMap` has no attributes but its labels, as integers or as text.
    fn labels(&self) -> Result<Vec<String>, DecodeError> {
        let mut labels = Vec::new();
        for attribute in &self.attribute {
            let Attribute { ints, strings } = Attribute::decode(&attribute[..])?;
            labels.extend(ints.iter().map(i64::to_string));
            labels.extend(strings);
        }
        Ok(labels)
    }
}

#[derive(Message)]
struct Attribute {
    #[prost(int64, repeated, tag = "8")]
    ints: Vec<i64>,
    #[prost(string, repeated, tag = "9")]
    strings: Vec<String>,
}
