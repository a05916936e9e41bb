//! Adds nodes to the program.

use std::collections::BTreeSet;

use super::Checker;
use crate::Place;
use crate::recipe::types::Type;
use crate::recipe::{Constant, MAX_DEPTH, Node, NodeId, Operation, Variable};

/// One written operation may take several nodes.
const MAX_NODE_DEPTH: usize = 2 * MAX_DEPTH;

/// Each value of `[let]` could double the size of the one above it.
const MAX_TYPE_SIZE: usize = 20_000;
const MAX_NODES: usize = 200_000;

/// What only the check needs to know about a node.
pub(super) struct Facts {
    kind: Type,
    depth: usize,
}

impl Checker<'_> {
    pub(super) fn node(
        &mut self,
        operation: Operation,
        operands: &[NodeId],
        kind: Type,
        place: &Place,
    ) -> NodeId {
        let depths = operands.iter().map(|own| self.facts[own.0].depth + 1);
        let depth = depths.max().unwrap_or(0);
        if depth > MAX_NODE_DEPTH {
            return self.recover(Err(place.too_deep()), place);
        }
        if (!self.has_room() && depth > 0) || kind.size() > MAX_TYPE_SIZE {
            let problem = format!(
                "this is too large: a value may have {MAX_TYPE_SIZE} parts, and a recipe {MAX_NODES}"
            );
            return self.recover(Err(place.error(problem)), place);
        }
        let variables = operands.iter().flat_map(|own| &self.nodes[own.0].variables);
        let mut variables: BTreeSet<_> = variables.copied().collect();
        match operation {
            Operation::Variable(variable) => _ = variables.insert(variable),
            Operation::Comprehension(variable) => _ = variables.remove(&variable),
            _ => {}
        }
        self.facts.push(Facts { kind, depth });
        self.nodes.push(Node {
            operation,
            operands: operands.to_vec(),
            variables,
            place: place.clone(),
        });
        NodeId(self.nodes.len() - 1)
    }

    pub(super) fn has_room(&self) -> bool {
        self.nodes.len() < MAX_NODES
    }

    pub(super) fn type_of(&self, node: NodeId) -> &Type {
        &self.facts[node.0].kind
    }

    pub(super) fn constant(&mut self, constant: Constant, place: &Place) -> NodeId {
        let kind = Type::of(&constant);
        self.node(Operation::Constant(constant), &[], kind, place)
    }

    pub(super) fn integer(&mut self, number: impl TryInto<i128>, place: &Place) -> NodeId {
        let number = number.try_into().unwrap_or(i128::MAX);
        self.constant(Constant::Integer(number), place)
    }

    pub(super) fn unknown(&mut self, place: &Place) -> NodeId {
        self.constant(Constant::None, place)
    }

    pub(super) fn variable(&mut self, variable: Variable, kind: Type, place: &Place) -> NodeId {
        self.node(Operation::Variable(variable), &[], kind, place)
    }

    pub(super) fn tuple(&mut self, items: &[NodeId], place: &Place) -> NodeId {
        let kinds = items.iter().map(|&item| self.type_of(item).clone());
        self.node(Operation::Tuple, items, Type::Tuple(kinds.collect()), place)
    }

    /// `value`, but None if any of `others` is.
    pub(super) fn provided(&mut self, value: NodeId, others: &[NodeId], place: &Place) -> NodeId {
        let (operands, kind) = ([&[value], others].concat(), self.type_of(value).clone());
        self.node(Operation::Provided, &operands, kind, place)
    }

    pub(super) fn constant_of(&self, node: NodeId) -> Option<&Constant> {
        match &self.nodes[node.0].operation {
            Operation::Constant(constant) => Some(constant),
            _ => None,
        }
    }

    pub(super) fn integer_of(&self, node: NodeId) -> Option<i128> {
        match self.constant_of(node)? {
            Constant::Integer(number) => Some(*number),
            _ => None,
        }
    }

    pub(super) fn count_of(&self, node: NodeId) -> Option<usize> {
        self.integer_of(node)?.try_into().ok()
    }

    pub(super) fn depends_on(&self, node: NodeId, variable: Variable) -> bool {
        self.nodes[node.0].variables.contains(&variable)
    }
}
