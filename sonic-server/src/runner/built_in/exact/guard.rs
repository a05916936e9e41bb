//! Writes the nodes that are added to a network.
//!
//! A guard repeats an integer operator in `f32`, which cannot wrap, and counts the results that are
//! out of range. It then takes the element at that count from a list of one zero, and adds it to
//! the operator's input. So the operator runs unchanged if the count is 0, and otherwise not at all.

use rten::RunError;
use rten_onnx::onnx::{AttributeProto, AttributeType, DataType, NodeProto, TensorProto};

use super::operators::{Growth, operator};
use super::variants::SEQUENCE_LENGTHS;

/// Begins the name of each node and value that is added.
const PREFIX: &str = "sonic.guard: ";

/// What a guard found, if one stopped the run.
pub(crate) fn finding(error: &RunError) -> Option<&str> {
    let mut names = error.node_path().into_iter().flatten();
    names.find_map(|name| name.strip_prefix(PREFIX))
}

/// The values that an integer type of the network and `i32` both hold.
#[derive(Clone, Copy)]
pub(super) struct Range {
    lowest: f32,
    highest: f32,
}

impl Range {
    /// `None` for a type that rten has.
    pub(super) fn of(datatype: Option<DataType>) -> Option<Self> {
        // Just short of 2^31, which leaves room for the guard's own rounding.
        const LIMIT: f32 = 2_147_480_000.0;
        let (lowest, highest) = match datatype? {
            DataType::INT64 => (-LIMIT, LIMIT),
            DataType::UINT64 | DataType::UINT32 => (0.0, LIMIT),
            DataType::INT16 => (i16::MIN.into(), i16::MAX.into()),
            DataType::UINT16 => (0.0, u16::MAX.into()),
            _ => return None,
        };
        Some(Self { lowest, highest })
    }

    /// The part in which `f32` holds every integer.
    pub(super) fn in_floats(self) -> Self {
        const LIMIT: f32 = 16_777_215.0;
        Self {
            lowest: self.lowest.max(-LIMIT),
            highest: self.highest.min(LIMIT),
        }
    }
}

/// A graph's nodes, as they are written.
#[derive(Default)]
pub(super) struct Nodes {
    pub list: Vec<NodeProto>,
    /// How many nodes have been added to any graph, which makes their names unique.
    added: usize,
    pub is_changed: bool,
}

impl Nodes {
    /// `place` describes `node` for a message.
    pub(super) fn push_guarded(
        &mut self,
        mut node: NodeProto,
        growth: &Growth,
        range: Range,
        place: &str,
    ) {
        let (result, input_type) = match growth {
            Growth::Truncation => (node.input[0].clone(), DataType::FLOAT),
            Growth::Arithmetic(positions) => {
                let mut twin = node.clone();
                for &position in positions {
                    twin.input[position] = self.as_float(&node.input[position]);
                }
                (self.add_node(twin), DataType::INT32)
            }
        };
        let (lowest, highest) = (self.float(range.lowest), self.float(range.highest));
        let above = self.add("GreaterOrEqual", &[&result, &lowest], None);
        let below = self.add("LessOrEqual", &[&result, &highest], None);
        let inside = self.add("And", &[&above, &below], None);
        let finding = format!(
            "a result of {place} is outside the range that rten computes exactly, in 32 bits"
        );
        self.require(&inside, &mut node.input[0], input_type, &finding);
        self.list.push(node);
    }

    /// rten runs a recurrent layer to the end of every sequence, whatever lengths it is given.
    pub(super) fn guard_lengths(&mut self, node: &mut NodeProto, place: &str) {
        let steps = self.add("Shape", &[&node.input[0]], Some(integer("end", 1)));
        let is_whole = self.add("Equal", &[&node.input[SEQUENCE_LENGTHS], &steps], None);
        let finding = format!("{place} is given `sequence_lens`, which rten ignores");
        self.require(&is_whole, &mut node.input[0], DataType::FLOAT, &finding);
    }

    /// Has `node` work on all the axes from `axis` on as if they were one.
    pub(super) fn push_over_flattened(&mut self, node: NodeProto, axis: i64) {
        let shape = self.add("Shape", &[&node.input[0]], None);
        let rows = self.add("Flatten", &[&node.input[0]], Some(integer("axis", axis)));
        let result = self.add(operator(&node), &[&rows], None);
        self.list.push(NodeProto {
            name: node.name,
            output: node.output,
            ..plain("Reshape", &[&result, &shape], Some(integer("allowzero", 1)))
        });
    }

    /// Replaces `value` by a copy that is made only if all of `flags` are set.
    fn require(&mut self, flags: &str, value: &mut String, datatype: DataType, finding: &str) {
        let unset = self.add("Not", &[flags], None);
        let count = self.add("ReduceSum", &[&unset], Some(integer("keepdims", 0)));
        let zeros = self.constant(TensorProto {
            dims: vec![1],
            data_type: Some(datatype),
            raw_data: Some(vec![0; 4].into()),
            ..TensorProto::default()
        });
        let zero = self.add_node(NodeProto {
            name: Some(format!("{PREFIX}{finding}")),
            ..plain("Gather", &[&zeros, &count], None)
        });
        *value = self.add("Add", &[value, &zero], None);
    }

    /// rten's own cast makes 0 of 0.5, and keeps a 2 that a later cast would show.
    pub(super) fn push_cast_to_bool(&mut self, cast: NodeProto) {
        let (number, zero) = (self.as_float(&cast.input[0]), self.float(0.0));
        let is_zero = self.add("Equal", &[&number, &zero], None);
        self.list.push(NodeProto {
            name: cast.name,
            output: cast.output,
            ..plain("Not", &[&is_zero], None)
        });
    }

    fn as_float(&mut self, input: &str) -> String {
        let to = integer("to", DataType::FLOAT.0.into());
        self.add("Cast", &[input], Some(to))
    }

    fn float(&mut self, value: f32) -> String {
        self.constant(TensorProto {
            data_type: Some(DataType::FLOAT),
            float_data: vec![value],
            ..TensorProto::default()
        })
    }

    fn constant(&mut self, tensor: TensorProto) -> String {
        let value = AttributeProto {
            name: Some("value".to_owned()),
            r#type: Some(AttributeType::TENSOR),
            t: Some(tensor),
            ..AttributeProto::default()
        };
        self.add("Constant", &[], Some(value))
    }

    fn add(&mut self, op_type: &str, inputs: &[&str], attribute: Option<AttributeProto>) -> String {
        self.add_node(plain(op_type, inputs, attribute))
    }

    /// Adds `node`, and gives the name of its output.
    fn add_node(&mut self, mut node: NodeProto) -> String {
        self.added += 1;
        self.is_changed = true;
        let output = format!("{PREFIX}{}", self.added);
        node.output = vec![output.clone()];
        self.list.push(node);
        output
    }
}

fn plain(op_type: &str, inputs: &[&str], attribute: Option<AttributeProto>) -> NodeProto {
    NodeProto {
        op_type: Some(op_type.to_owned()),
        input: inputs.iter().map(|&input| input.to_owned()).collect(),
        attribute: attribute.into_iter().collect(),
        ..NodeProto::default()
    }
}

fn integer(name: &str, value: i64) -> AttributeProto {
    AttributeProto {
        name: Some(name.to_owned()),
        r#type: Some(AttributeType::INT),
        i: Some(value),
        ..AttributeProto::default()
    }
}
