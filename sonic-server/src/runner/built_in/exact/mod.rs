//! Holds rten to what a network says, although rten has only 32 bits.
//!
//! rten quietly turns `FP64` into `f32`, and every wide integer and `BOOL` into `i32`. The first is
//! refused. The second is exact for as long as the values fit, as shapes, indices and token ids do.
//! So each operator that could make a larger value gets a [`guard`], which fails the run if it would.
//! [`variants`] has the operators of which rten overlooks a part.

mod guard;
mod operators;
mod variants;

use std::collections::HashMap;
use std::mem;

use rten_onnx::onnx::{AttributeProto, DataType, GraphProto, ModelProto, NodeProto, TensorProto};
use sonic_text::quoted;

pub(super) use self::guard::finding;
use self::guard::{Nodes, Range};
use self::operators::{Growth, operator};
use super::weights::{Weights, read_part};

/// Refuses `network`, or adds what makes it run exactly or fail. Says whether it changed anything.
pub(super) fn enforce(network: &mut ModelProto, weights: &mut Weights) -> Result<bool, String> {
    let mut sets = network.opset_import.iter();
    let standard = sets.find(|set| matches!(set.domain.as_deref(), None | Some("" | "ai.onnx")));
    let mut walk = Walk {
        opset: standard.and_then(|set| set.version).unwrap_or(i64::MAX),
        weights,
        values: HashMap::new(),
        nodes: Nodes::default(),
    };
    walk.graph(network.graph.get_or_insert_default(), &[])?;
    Ok(walk.nodes.is_changed)
}

/// What is known of a value without running the network.
#[derive(Clone, Debug, Default)]
struct Value {
    /// The type of the elements, as the network has it.
    datatype: Option<DataType>,
    /// A constant beyond 32 bits that the value may hold, which rten clamps on loading.
    clamped: Option<i64>,
    /// Whether the value is the constant `false`.
    is_false: bool,
}

impl Value {
    fn new(datatype: Option<DataType>, clamped: Option<i64>) -> Self {
        Self {
            datatype,
            clamped,
            is_false: false,
        }
    }
}

struct Walk<'a> {
    /// The version of the standard operators.
    opset: i64,
    weights: &'a mut Weights,
    /// The values by name. An inner graph sees the values of those around it.
    values: HashMap<String, Value>,
    /// The nodes so far of the graph that is being walked.
    nodes: Nodes,
}

impl Walk<'_> {
    /// Gives the graph's outputs. `arguments` are what a `Loop` passes to its body.
    fn graph(&mut self, graph: &mut GraphProto, arguments: &[Value]) -> Result<Vec<Value>, String> {
        for (position, input) in graph.input.iter().enumerate() {
            let declared = input.r#type.as_ref().and_then(|own| {
                let element = own.sequence.as_ref().and_then(|s| s.elem_type.as_ref());
                element.unwrap_or(own).tensor_type.as_ref()?.elem_type
            });
            let passed = arguments.get(position).and_then(|own| own.datatype);
            let value = Value::new(declared.or(passed), None);
            self.define(input.name.as_deref().unwrap_or_default(), value)?;
        }
        for tensor in &graph.initializer {
            let value = self.constant(tensor)?;
            self.define(tensor.name.as_deref().unwrap_or_default(), value)?;
        }
        let outer = mem::take(&mut self.nodes.list);
        for node in mem::take(&mut graph.node) {
            self.node(node)?;
        }
        graph.node = mem::replace(&mut self.nodes.list, outer);
        let outputs = graph.output.iter().map(|output| {
            let name = output.name.as_deref().unwrap_or_default();
            let value = self.value(name);
            match value.clamped {
                Some(constant) => Err(too_large(constant, &format!("output {}", quoted(name)))),
                None => Ok(value),
            }
        });
        outputs.collect()
    }

    /// Appends `node`, with what it needs around it.
    fn node(&mut self, mut node: NodeProto) -> Result<(), String> {
        let inputs: Vec<_> = node.input.iter().map(|name| self.value(name)).collect();
        let made = quoted(node.output.first().map_or("", String::as_str));
        let place = format!("the {} that makes {made}", quoted(operator(&node)));

        let clamped = inputs.iter().enumerate().find_map(|(position, input)| {
            let constant = input.clamped?;
            (!operators::takes_as_unbounded(&node, position)).then_some(constant)
        });
        let mut outputs = self.outputs(&mut node, &inputs)?;
        let growth = match clamped {
            None => operators::growth(&node, &inputs),
            Some(_) if operators::only_moves(&node) => {
                for output in &mut outputs {
                    output.clamped = clamped;
                }
                None
            }
            // The result is exact unless it is that constant.
            Some(_) if operators::selects(&node) => Some(Growth::of_all(&node)),
            Some(constant) => return Err(too_large(constant, &place)),
        };
        let datatype = outputs.first().and_then(|output| output.datatype);
        for (name, value) in node.output.iter().zip(outputs) {
            self.define(name, value)?;
        }

        let source = inputs.first().and_then(|input| input.datatype);
        if operators::is_cast(&node) && datatype == Some(DataType::BOOL) && source != datatype {
            self.nodes.push_cast_to_bool(node);
        } else if let Some(growth) = growth
            && let Some(mut range) = Range::of(datatype)
        {
            if operators::computes_in_floats(&node, &inputs) {
                range = range.in_floats();
            }
            self.nodes.push_guarded(node, &growth, range, &place);
        } else {
            variants::push(&mut self.nodes, node, &inputs, self.opset, &place)?;
        }
        Ok(())
    }

    /// The node's outputs, for which this walks its inner graphs too.
    fn outputs(&mut self, node: &mut NodeProto, inputs: &[Value]) -> Result<Vec<Value>, String> {
        let is_loop = operator(node) == "Loop";
        let makes_constant = matches!(operator(node), "Constant" | "ConstantOfShape");
        let mut given = None;
        for attribute in &mut node.attribute {
            if let Some(graph) = &mut attribute.g {
                let mut outputs = self.graph(graph, inputs)?;
                // A body's first output is the condition to go on.
                outputs.drain(..outputs.len().min(usize::from(is_loop)));
                given = Some(outputs);
            } else if makes_constant {
                given = Some(vec![self.attribute(attribute)?]);
            }
        }
        let infer = |position| Value::new(operators::datatype(node, position, inputs), None);
        Ok(given.unwrap_or_else(|| (0..node.output.len()).map(infer).collect()))
    }

    fn attribute(&mut self, attribute: &AttributeProto) -> Result<Value, String> {
        let integers = attribute.ints.iter().copied().chain(attribute.i);
        match (&attribute.t, attribute.name.as_deref()) {
            (Some(tensor), _) => self.constant(tensor),
            (_, Some("value_int" | "value_ints")) => {
                Ok(Value::new(Some(DataType::INT64), first_too_large(integers)))
            }
            _ => Ok(Value::new(Some(DataType::FLOAT), None)),
        }
    }

    fn constant(&mut self, tensor: &TensorProto) -> Result<Value, String> {
        let in_bytes = |bytes: &[u8]| {
            first_too_large(bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes))
        };
        let external = self.weights.note(tensor)?;
        let clamped = match (external, &tensor.raw_data) {
            _ if tensor.data_type != Some(DataType::INT64) => None,
            (_, Some(bytes)) => in_bytes(&bytes.borrow()),
            (Some(file), _) => in_bytes(&read_part(&file, tensor)?),
            _ => first_too_large(tensor.int64_data.iter().copied()),
        };
        let is_zero = match &tensor.raw_data {
            Some(bytes) => *bytes.borrow() == [0],
            None => tensor.int32_data == [0],
        };
        Ok(Value {
            is_false: is_zero && tensor.data_type == Some(DataType::BOOL),
            ..Value::new(tensor.data_type, clamped)
        })
    }

    fn define(&mut self, name: &str, value: Value) -> Result<(), String> {
        if value.datatype == Some(DataType::DOUBLE) {
            return Err(format!(
                "{} is FP64, which it would compute in 32 bits",
                quoted(name)
            ));
        }
        // An empty name stands for an optional value that is left out.
        if !name.is_empty() {
            self.values.insert(name.to_owned(), value);
        }
        Ok(())
    }

    fn value(&self, name: &str) -> Value {
        self.values.get(name).cloned().unwrap_or_default()
    }
}

fn first_too_large(mut values: impl Iterator<Item = i64>) -> Option<i64> {
    values.find(|&value| i32::try_from(value).is_err())
}

fn too_large(constant: i64, place: &str) -> String {
    format!(
        "the constant {constant} reaches {place}, but does not fit the 32 bits in which it computes"
    )
}
