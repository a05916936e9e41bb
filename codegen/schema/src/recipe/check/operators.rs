//! Arithmetic, comparisons and conditions.

use std::sync::Arc;

use sonic_text::printable;

use super::{Checker, Operand, Result};
use crate::recipe::syntax::{Comparator, Expr, Form};
use crate::recipe::types::Type;
use crate::recipe::{Arithmetic, Comparison, Constant, Function, NodeId, Operation};
use crate::{Diagnostic, Place};

/// The most of an expression that a suggestion repeats.
const MAX_REPEATED: usize = 60;

impl<'a> Checker<'a> {
    /// The operand, if it is a number. `whole` is the expression that it is part of.
    pub(super) fn number(&self, operand: Operand<'_>, whole: &Place) -> Result {
        let number = self.require(operand, "a number", Type::may_be_number);
        number.map_err(|error| self.advise_loop(error, operand, whole))
    }

    /// Shows the comprehension that does to each item what `whole` does to a list.
    fn advise_loop(&self, error: Diagnostic, list: Operand<'_>, whole: &Place) -> Diagnostic {
        if !self.type_of(list.node).is_list() {
            return error;
        }
        let (text, span) = (whole.source.text(), &list.place.span);
        let around = text
            .get(whole.span.start..span.start)
            .zip(text.get(span.end..whole.span.end));
        let written = match around
            .filter(|_| whole.span.len() <= MAX_REPEATED && !whole.text().contains('\n'))
        {
            Some((before, after)) => {
                let item = if whole.text().contains('x') {
                    "item"
                } else {
                    "x"
                };
                printable(&format!(
                    "[{before}{item}{after} for {item} in {}]",
                    list.place.text()
                ))
            }
            None => "[… for x in LIST]".to_owned(),
        };
        error.help(format!("to do it to each item, write `{written}`"))
    }

    pub(super) fn condition(&mut self, expr: &'a Expr) -> NodeId {
        let operand = self.operand(expr);
        let condition = self.require(operand, "a condition", Type::may_be_bool);
        let condition = condition.map_err(|error| match self.type_of(operand.node) {
            Type::Integer | Type::Float => error.help("compare it, as in `x != 0`"),
            Type::Record(_) => error.help("write `x is not None`"),
            kind if kind.item() == Some(Type::Bool) => error.help("write `any(x)` or `all(x)`"),
            kind if kind.is_list() => error.help("write `len(x) > 0`"),
            _ => error,
        });
        self.recover(condition, &expr.place)
    }

    pub(super) fn not(&mut self, condition: &'a Expr, place: &Place) -> NodeId {
        let condition = self.condition(condition);
        self.function(Function::Not, condition, place)
    }

    pub(super) fn logic(
        &mut self,
        operation: Operation,
        sides: &'a [Expr; 2],
        place: &Place,
    ) -> NodeId {
        let sides = sides.each_ref().map(|side| self.condition(side));
        self.node(operation, &sides, Type::Bool, place)
    }

    pub(super) fn conditional(
        &mut self,
        [condition, yes, no]: &'a [Expr; 3],
        place: &Place,
    ) -> Result {
        let (condition, yes, no) = (
            self.condition(condition),
            self.operand(yes),
            self.operand(no),
        );
        let kind = self.either(yes, no)?;
        Ok(self.node(Operation::If, &[condition, yes.node, no.node], kind, place))
    }

    /// The type of a value that may be either operand.
    pub(super) fn either(&self, first: Operand<'_>, second: Operand<'_>) -> Result<Type> {
        let (own, other) = (self.type_of(first.node), self.type_of(second.node));
        own.or(other).ok_or_else(|| {
            let error = second
                .place
                .error(format!("this is {other}, but it stands in for {own}"));
            error.and_at(first.place, own.to_string())
        })
    }

    pub(super) fn signed(&mut self, number: &'a Expr, is_negated: bool, place: &Place) -> Result {
        let number = self.operand(number);
        let number = self.number(number, place)?;
        let negative = match self.constant_of(number) {
            Some(Constant::Integer(number)) => Constant::integer(-number),
            Some(Constant::Float(number)) => Some(Constant::Float(-number)),
            _ => None,
        };
        Ok(match (is_negated, negative, self.type_of(number)) {
            (true, Some(negative), _) => self.constant(negative, place),
            (true, None, _) => self.function(Function::Negate, number, place),
            (false, _, Type::Bool) => self.function(Function::Int, number, place),
            (false, ..) => number,
        })
    }

    pub(super) fn function(&mut self, function: Function, number: NodeId, place: &Place) -> NodeId {
        use Function::{Abs, Ceil, Floor, Int, IsFinite, IsNan, Negate, Not};
        let kind = match (function, self.type_of(number)) {
            (Not | IsNan | IsFinite, _) => Type::Bool,
            (Int | Floor | Ceil, _) | (Negate | Abs, Type::Bool) => Type::Integer,
            (Negate | Abs, own) => own.clone(),
            _ => Type::Float,
        };
        self.node(Operation::Function(function), &[number], kind, place)
    }

    pub(super) fn operator(
        &mut self,
        operator: Arithmetic,
        sides: &'a [Expr; 2],
        place: &Place,
    ) -> Result {
        use Arithmetic::{Add, BitAnd, BitOr, Power, ShiftLeft, ShiftRight};
        let [left, right] = sides.each_ref().map(|side| self.operand(side));
        if operator == Add
            && self.type_of(left.node).is_list()
            && self.type_of(right.node).is_list()
        {
            let error = place.error("`+` cannot take two lists");
            return Err(
                error.help("write `[*a, *b]` to join them, or `[x + y for x, y in zip(a, b)]`")
            );
        }
        let (mut a, b) = (self.number(left, place)?, self.number(right, place)?);
        if matches!(operator, BitAnd | BitOr | ShiftLeft | ShiftRight) {
            for side in [left, right] {
                let bits = self.require(side, "an integer", Type::may_be_integer);
                bits.map_err(|error| error.help("write `and` and `or` between conditions"))?;
            }
        }
        // In Python a negative power of an integer is a float.
        let is_negative = matches!(sides[1].form, Form::Negate(_))
            || self.integer_of(b).is_some_and(|power| power < 0);
        if operator == Power && is_negative {
            a = self.function(Function::Float, a, place);
        }
        Ok(self.arithmetic(operator, a, b, place))
    }

    pub(super) fn arithmetic(
        &mut self,
        operator: Arithmetic,
        a: NodeId,
        b: NodeId,
        place: &Place,
    ) -> NodeId {
        // A length such as `2 * n` is then known before any event.
        let folded = self
            .integer_of(a)
            .zip(self.integer_of(b))
            .and_then(|(a, b)| match operator {
                Arithmetic::Add => a.checked_add(b),
                Arithmetic::Subtract => a.checked_sub(b),
                Arithmetic::Multiply => a.checked_mul(b),
                _ => None,
            });
        if let Some(constant) = folded.and_then(Constant::integer) {
            return self.constant(constant, place);
        }
        let kind = match (self.type_of(a), self.type_of(b)) {
            _ if operator.gives_float() => Type::Float,
            (Type::Float, _) | (_, Type::Float) => Type::Float,
            (Type::Unknown, _) | (_, Type::Unknown) => Type::Unknown,
            (Type::Bool, Type::Bool) if operator.keeps_booleans() => Type::Bool,
            _ => Type::Integer,
        };
        self.node(Operation::Arithmetic(operator), &[a, b], kind, place)
    }

    pub(super) fn comparisons(
        &mut self,
        first: &'a Expr,
        links: &'a [(Comparator, Expr)],
        place: &Place,
    ) -> NodeId {
        let (mut left, mut all) = (self.operand(first), None);
        for (comparator, other) in links {
            let right = self.operand(other);
            let is_none = matches!(other.form, Form::Constant(Constant::None));
            let link = match (*comparator, is_none) {
                (Comparator::Values(_), true) => {
                    let error = place.error("a comparison with None is always None");
                    Err(error.help("write `is None` or `is not None`"))
                }
                (Comparator::Values(comparison), _) => self.compare(comparison, left, right, place),
                (Comparator::In | Comparator::NotIn, _) => self.contains(left, right, place),
                (_, true) => Ok(self.node(Operation::IsNone, &[left.node], Type::Bool, place)),
                (_, false) => Err(other
                    .place
                    .error("only None can follow `is`")
                    .help("write `==` or `!=`")),
            };
            let mut link = self.recover(link, place);
            if matches!(comparator, Comparator::NotIn | Comparator::IsNot) {
                link = self.function(Function::Not, link, place);
            }
            all = Some(all.map_or(link, |all| {
                self.node(Operation::And, &[all, link], Type::Bool, place)
            }));
            left = right;
        }
        all.unwrap_or(left.node)
    }

    fn compare(
        &mut self,
        comparison: Comparison,
        left: Operand<'_>,
        right: Operand<'_>,
        place: &Place,
    ) -> Result {
        let (a, b) = (self.type_of(left.node), self.type_of(right.node));
        if let Some(list) = [left, right]
            .into_iter()
            .find(|side| self.type_of(side.node).is_list())
        {
            return Err(self.advise_loop(
                list.place.error("a list cannot be compared"),
                list,
                place,
            ));
        }
        match a.or(b) {
            None | Some(Type::Dict(..)) => Err(place.error(format!("this compares {a} with {b}"))),
            Some(Type::Record(_))
                if !matches!(comparison, Comparison::Equal | Comparison::Unequal) =>
            {
                Err(place
                    .error("records have no order")
                    .help("compare a field, such as `a.pt < b.pt`"))
            }
            Some(_) => Ok(self.node(
                Operation::Compare(comparison),
                &[left.node, right.node],
                Type::Bool,
                place,
            )),
        }
    }

    /// `x in list`.
    fn contains(&mut self, x: Operand<'_>, list: Operand<'_>, place: &Place) -> Result {
        let node = &self.nodes[list.node.0];
        let constants = node
            .operands
            .iter()
            .map(|&item| self.constant_of(item).cloned());
        let keys = match self.type_of(list.node) {
            Type::Dict(keys, _) => Some(Arc::clone(keys)),
            _ if node.operation == Operation::Tuple => constants.collect(),
            _ => None,
        };
        let found = if let Some(keys) = keys {
            let position = self.find_key(keys, x, place)?;
            let is_missing = self.node(Operation::IsNone, &[position], Type::Bool, place);
            self.function(Function::Not, is_missing, place)
        } else {
            let matches = self.map(list, place, |checker, node| {
                let is_equal =
                    checker.compare(Comparison::Equal, x, Operand { node, ..list }, place)?;
                let no = checker.constant(Constant::Bool(false), place);
                Ok(checker.node(Operation::FillNone, &[is_equal, no], Type::Bool, place))
            })?;
            self.node(Operation::Any, &[matches], Type::Bool, place)
        };
        Ok(self.provided(found, &[x.node], place))
    }

    /// The position of `x` among `keys`.
    pub(super) fn find_key(
        &mut self,
        keys: Arc<[Constant]>,
        x: Operand<'_>,
        place: &Place,
    ) -> Result {
        let own = self.type_of(x.node);
        if let Some(other) = keys.iter().map(Type::of).find(|key| key.or(own).is_none()) {
            let error = x
                .place
                .error(format!("this is {own}, but it is compared with {other}"));
            return Err(self.advise_loop(error, x, place));
        }
        Ok(self.node(Operation::Find(keys), &[x.node], Type::Integer, place))
    }
}
