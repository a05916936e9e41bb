//! What ONNX's operators do to the types and sizes of their values.

use rten_onnx::onnx::{AttributeProto, DataType, NodeProto};

use super::Value;

/// How an operator may make a value that is larger than any that it is given.
pub(super) enum Growth {
    /// The operator computes on the inputs at these positions. Any others are axes or indices.
    Arithmetic(Vec<usize>),
    /// The operator makes integers of floats.
    Truncation,
}

impl Growth {
    pub(super) fn of_all(node: &NodeProto) -> Self {
        let given = (0..node.input.len()).filter(|&position| !node.input[position].is_empty());
        Self::Arithmetic(given.collect())
    }
}

pub(super) fn operator(node: &NodeProto) -> &str {
    node.op_type.as_deref().unwrap_or_default()
}

pub(super) fn is_cast(node: &NodeProto) -> bool {
    matches!(operator(node), "Cast" | "CastLike") && !node.input.is_empty()
}

pub(super) fn growth(node: &NodeProto, inputs: &[Value]) -> Option<Growth> {
    let first = inputs.first()?;
    match operator(node) {
        "Abs" | "Add" | "Div" | "Einsum" | "Gemm" | "MatMul" | "Mul" | "Neg" | "PRelu" | "Pow"
        | "Sub" | "Sum" => Some(Growth::of_all(node)),
        "CumSum" | "ReduceL1" | "ReduceL2" | "ReduceProd" | "ReduceSum" | "ReduceSumSquare" => {
            Some(Growth::Arithmetic(vec![0]))
        }
        "ScatterElements" | "ScatterND" if inputs.len() == 3 => {
            attribute(node, "reduction").map(|_| Growth::Arithmetic(vec![0, 2]))
        }
        "Cast" | "CastLike" => is_float(first).then_some(Growth::Truncation),
        _ => None,
    }
}

/// Whether rten takes an integer through `f32` for this operator.
pub(super) fn computes_in_floats(node: &NodeProto, inputs: &[Value]) -> bool {
    operator(node) == "Pow" && inputs.iter().any(is_float)
}

fn is_float(value: &Value) -> bool {
    matches!(value.datatype, Some(DataType::FLOAT | DataType::FLOAT16))
}

/// Whether any large number at this input means "no limit", so that clamping it changes nothing.
pub(super) fn takes_as_unbounded(node: &NodeProto, position: usize) -> bool {
    matches!(
        (operator(node), position),
        ("Slice", 1..) | ("Loop" | "Shape" | "Size", 0) | ("CastLike", 1)
    )
}

/// Whether the operator's outputs hold only elements of its inputs. A clamped index or size is an error anyway.
pub(super) fn only_moves(node: &NodeProto) -> bool {
    match operator(node) {
        "Concat" | "Expand" | "Flatten" | "Gather" | "Identity" | "Reshape" | "Slice" | "Split"
        | "Squeeze" | "Tile" | "Transpose" | "Unsqueeze" | "Where" => true,
        "Cast" => named_datatype(node, "to") == Some(DataType::INT64),
        _ => false,
    }
}

/// Whether the operator picks among its inputs by their sizes.
pub(super) fn selects(node: &NodeProto) -> bool {
    matches!(operator(node), "Clip" | "Max" | "Min")
}

/// The type of the output at `position`, for a node that holds neither a constant nor a graph.
pub(super) fn datatype(node: &NodeProto, position: usize, inputs: &[Value]) -> Option<DataType> {
    let like = |input: usize| inputs.get(input)?.datatype;
    match (operator(node), position) {
        (
            "ArgMax" | "ArgMin" | "NonMaxSuppression" | "NonZero" | "SequenceLength" | "Shape"
            | "Size",
            _,
        )
        | ("MaxPool" | "TopK", 1) => Some(DataType::INT64),
        (
            "Equal" | "Greater" | "GreaterOrEqual" | "IsInf" | "IsNaN" | "Less" | "LessOrEqual",
            _,
        ) => Some(DataType::BOOL),
        ("ConvInteger" | "MatMulInteger", _) => Some(DataType::INT32),
        ("ConstantOfShape", _) => Some(DataType::FLOAT),
        ("DynamicQuantizeLinear", 0 | 2) => Some(DataType::UINT8),
        ("QuantizeLinear", _) => like(2).or(Some(DataType::UINT8)),
        ("BitCast" | "Cast", _) => named_datatype(node, "to"),
        ("CastLike" | "DequantizeLinear" | "SequenceInsert" | "Where", _) => like(1),
        ("OneHot", _) => like(2),
        _ => named_datatype(node, "dtype").or_else(|| like(0)),
    }
}

fn named_datatype(node: &NodeProto, name: &str) -> Option<DataType> {
    attribute(node, name)?.i?.try_into().ok().map(DataType)
}

pub(super) fn attribute<'a>(node: &'a NodeProto, name: &str) -> Option<&'a AttributeProto> {
    (node.attribute.iter()).find(|attribute| attribute.name.as_deref() == Some(name))
}
