//! The variants of operators that rten loads, but computes wrongly or not at all.

use rten_onnx::onnx::NodeProto;

use super::Value;
use super::guard::Nodes;
use super::operators::{attribute, operator};

/// From this operator set on, `Softmax` is over one axis, and not over all from that one on.
const FIRST_OPSET_OF_ONE_AXIS: i64 = 13;

// The positions of inputs.
const TRAINING_MODE: usize = 2;
pub(super) const SEQUENCE_LENGTHS: usize = 4;
const PEEPHOLES: usize = 7;

/// Refuses `node`, or appends it with what makes it exact. `place` describes it for a message.
pub(super) fn push(
    nodes: &mut Nodes,
    mut node: NodeProto,
    inputs: &[Value],
    opset: i64,
    place: &str,
) -> Result<(), String> {
    let has = |position: usize| node.input.get(position).is_some_and(|own| !own.is_empty());
    let integer = |name| attribute(&node, name).and_then(|own| own.i);
    match operator(&node) {
        "Dropout" if has(TRAINING_MODE) && !inputs[TRAINING_MODE].is_false => {
            return Err(format!("{place} may be in training mode"));
        }
        "GRU" if integer("linear_before_reset").unwrap_or(0) == 0 => {
            return Err(format!("{place} has `linear_before_reset` = 0"));
        }
        "LSTM" if has(PEEPHOLES) => return Err(format!("{place} has peepholes")),
        "GRU" | "LSTM" => {
            if has(SEQUENCE_LENGTHS) {
                nodes.guard_lengths(&mut node, place);
            }
            // rten counts an input that is left blank, and takes fewer than ONNX allows.
            nodes.is_changed |= node.input.len() > PEEPHOLES;
            node.input.truncate(PEEPHOLES);
        }
        "Softmax" | "LogSoftmax" if opset < FIRST_OPSET_OF_ONE_AXIS && has(0) => {
            let axis = integer("axis").unwrap_or(1);
            if axis != -1 {
                nodes.push_over_flattened(node, axis);
                return Ok(());
            }
        }
        _ => {}
    }
    nodes.list.push(node);
    Ok(())
}
