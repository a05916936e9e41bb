//! Comprehensions.

use sonic_text::count;

use super::{Checker, Operand, Result};
use crate::Place;
use crate::recipe::syntax::{Expr, Loop, Target};
use crate::recipe::types::Type;
use crate::recipe::{NodeId, Operation, Variable};

impl<'a> Checker<'a> {
    /// A new variable for the items of `list`, and its node.
    fn loop_over(&mut self, list: Operand<'_>) -> (Variable, NodeId) {
        let item = self.item_type(list);
        let item = self.report.check(item).unwrap_or(Type::Unknown);
        let variable = Variable(self.variables);
        self.variables += 1;
        (variable, self.variable(variable, item, list.place))
    }

    /// The list of what `value` makes of each item of `list`.
    pub(super) fn map(
        &mut self,
        list: Operand<'_>,
        place: &Place,
        value: impl FnOnce(&mut Self, NodeId) -> Result,
    ) -> Result {
        let (variable, item) = self.loop_over(list);
        let value = value(self, item)?;
        let kind = Type::list(self.type_of(value).clone(), self.type_of(list.node).len());
        Ok(self.node(
            Operation::Comprehension(variable),
            &[list.node, value],
            kind,
            place,
        ))
    }

    /// Each further loop gives a list for each item of the one before, and those are joined.
    pub(super) fn comprehension(
        &mut self,
        value: &'a Expr,
        loops: &'a [Loop],
        place: &Place,
    ) -> NodeId {
        let [first, rest @ ..] = loops else {
            return self.expr(value);
        };
        let list = self.operand(&first.list);
        let (variable, item) = self.loop_over(list);
        let outer = self.scope.items.len();
        self.bind(&first.target, item);
        let conditions: Vec<_> = first
            .conditions
            .iter()
            .map(|own| self.condition(own))
            .collect();
        self.depth += 1;
        let value = self.comprehension(value, rest, place);
        self.depth -= 1;
        self.scope.items.truncate(outer);

        let len = self
            .type_of(list.node)
            .len()
            .filter(|_| conditions.is_empty());
        let own = self.type_of(value).clone();
        let operands = [&[list.node, value], &*conditions].concat();
        let all = self.node(
            Operation::Comprehension(variable),
            &operands,
            Type::list(own.clone(), len),
            place,
        );
        if rest.is_empty() {
            return all;
        }
        let len = len
            .zip(own.len())
            .and_then(|(outer, inner)| outer.checked_mul(inner));
        let kind = Type::list(own.item().unwrap_or(Type::Unknown), len);
        self.node(Operation::Flatten, &[all], kind, place)
    }

    /// Brings the target's names into scope, even if the value does not fit it.
    pub(super) fn bind(&mut self, target: &'a Target, value: NodeId) {
        let (place, targets) = match target {
            Target::Name(name) => return self.scope.items.push((&name.text, value)),
            Target::Several(place, targets) => (place, targets),
        };
        let (kind, names) = (self.type_of(value).clone(), targets.len());
        let misfit = |what: String| {
            Err(place.error(format!(
                "this takes a list of {}, but each item is {what}",
                count(names, "value")
            )))
        };
        let whole = match kind.len() {
            Some(len) if len == names => Ok(value),
            Some(len) => misfit(format!("a list of {len}")),
            None if kind.may_be_list() => {
                Ok(self.node(Operation::Unpack(names), &[value], kind, place))
            }
            None => misfit(kind.to_string()),
        };
        let whole = self.recover(whole, place);
        for (position, target) in targets.iter().enumerate() {
            let item = self.item(whole, position, place);
            self.bind(target, item);
        }
    }
}
