//! Lists and dicts that are written out, and the ways to take from them.

use std::collections::HashSet;
use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use super::{Checker, Operand, Result};
use crate::Place;
use crate::diagnostic::{quoted, suggest};
use crate::recipe::syntax::{Expr, Form};
use crate::recipe::types::Type;
use crate::recipe::{CollectionId, Constant, NodeId, Operation};

pub(super) const MIXED: &str = "the items of this list differ in type";

impl<'a> Checker<'a> {
    /// The type of the items of an operand, which must be a list.
    pub(super) fn item_type(&self, list: Operand<'_>) -> Result<Type> {
        let own = self.type_of(self.require(list, "a list", Type::may_be_list)?);
        own.item().ok_or_else(|| list.place.error(MIXED))
    }

    pub(super) fn list(&mut self, items: &'a [Expr], place: &Place) -> Result {
        // Each starred item is a part, and so is each run of other items.
        let (mut parts, mut run) = (Vec::new(), Vec::new());
        for item in items {
            let Form::Starred(list) = &item.form else {
                run.push(self.expr(item));
                continue;
            };
            let list = self.operand(list);
            let part = self.item_type(list).map(|_| list.node);
            if !run.is_empty() {
                parts.push(self.tuple(&mem::take(&mut run), place));
            }
            parts.push(self.recover(part, place));
        }
        if parts.is_empty() {
            return Ok(self.tuple(&run, place));
        }
        if !run.is_empty() {
            parts.push(self.tuple(&run, place));
        }
        let mut kinds = parts.iter().map(|&part| self.type_of(part));
        let len = kinds
            .clone()
            .try_fold(0_usize, |len, part| len.checked_add(part.len()?));
        let item = kinds.try_fold(Type::Unknown, |all, part| all.or(&part.item()?));
        let kind = Type::list(item.ok_or_else(|| place.error(MIXED))?, len);
        let parts = self.tuple(&parts, place);
        Ok(self.node(Operation::Flatten, &[parts], kind, place))
    }

    pub(super) fn dict(&mut self, entries: &'a [(Expr, Expr)], place: &Place) -> Result {
        let values: Vec<_> = entries
            .iter()
            .map(|(_, value)| self.operand(value))
            .collect();
        if let Some(value) = values
            .iter()
            .find(|value| !self.nodes[value.node.0].variables.is_empty())
        {
            let error = value.place.error("a dict holds only constants");
            return Err(error.help("write `a if condition else b`"));
        }
        let (mut keys, mut seen) = (Vec::new(), HashSet::new());
        for (key, _) in entries {
            let constant = key.literal().filter(|own| *own != Constant::None);
            let constant = constant.ok_or_else(|| {
                key.place
                    .error("a key must be a number or text, written out")
            })?;
            // 1, 1.0 and True are one key.
            let as_float = constant.as_float().filter(|number| number.abs() < 1e15);
            if !seen.insert(
                as_float.map_or_else(|| constant.clone(), |number| Constant::Float(number + 0.0)),
            ) {
                return Err(key.place.error("the dict has this key twice"));
            }
            keys.push(constant);
        }
        let values: Vec<_> = values.iter().map(|value| value.node).collect();
        let value = values
            .iter()
            .try_fold(Type::Unknown, |all, &own| all.or(self.type_of(own)));
        let value = value.ok_or_else(|| place.error("the values of this dict differ in type"))?;
        Ok(self.node(
            Operation::Tuple,
            &values,
            Type::Dict(keys.into(), Rc::new(value)),
            place,
        ))
    }

    /// `value.name` or `value["name"]`: a field, a label, a key, or that of each item of a list.
    pub(super) fn member(
        &mut self,
        value: Operand<'_>,
        name: &str,
        name_place: &Place,
        place: &Place,
    ) -> Result {
        match self.type_of(value.node).clone() {
            Type::Unknown | Type::Record(_) => {
                let field = self.field(value.node, name, name_place, place)?;
                let has_idle_axis = self.has_idle_axis(value.node, name);
                Ok(if has_idle_axis {
                    self.item(field, 0, place)
                } else {
                    field
                })
            }
            Type::List(list) if !list.labels.is_empty() => {
                let Some(position) = list.labels.iter().position(|label| label == name) else {
                    let error =
                        name_place.error(format!("the output has no label {}", quoted(name)));
                    return Err(error.help(suggest(name, list.labels.iter().map(String::as_str))));
                };
                Ok(self.item(value.node, position, place))
            }
            Type::Dict(..) => {
                let node = self.constant(Constant::Text(name.into()), name_place);
                self.look_up(
                    value,
                    Operand {
                        node,
                        place: name_place,
                    },
                    place,
                )
            }
            kind if kind
                .item()
                .is_some_and(|item| item.may_be_record() || item.is_list()) =>
            {
                self.map(value, place, |checker, node| {
                    checker.member(Operand { node, ..value }, name, name_place, place)
                })
            }
            kind => Err(name_place.error(format!("{kind} has no field {}", quoted(name)))),
        }
    }

    /// The item of a list at a position that is known.
    pub(super) fn item(&mut self, list: NodeId, position: usize, place: &Place) -> NodeId {
        let kind = match self.type_of(list) {
            Type::Tuple(items) => items.get(position).cloned(),
            other => other.item(),
        };
        self.node(
            Operation::Item(position),
            &[list],
            kind.unwrap_or(Type::Unknown),
            place,
        )
    }

    pub(super) fn index(&mut self, list: &'a Expr, index: &'a Expr, place: &Place) -> Result {
        let is_negative = matches!(index.literal(), Some(Constant::Integer(..0)));
        let (list, index) = (self.operand(list), self.operand(index));
        let kind = self.type_of(list.node).clone();
        if matches!(kind, Type::Dict(..)) {
            return self.look_up(list, index, place);
        }
        if let Some(Constant::Text(name)) = self.constant_of(index.node).cloned() {
            return self.member(list, &name, index.place, place);
        }
        if is_negative {
            let (list, back) = (
                list.place.text(),
                index.place.text().trim_start_matches('-'),
            );
            let error = index
                .place
                .error("an index cannot be negative, since files write -1 for no match");
            return Err(error.help(format!(
                "write {}",
                quoted(&format!("{list}[len({list}) - {back}]"))
            )));
        }
        let whole = self.require(index, "an integer", Type::may_be_integer);
        whole.map_err(|error| match self.type_of(index.node) {
            Type::Float => error.help("write `int(x)`"),
            Type::Text => error.help("the name of a field must be written out"),
            other if other.is_list() => {
                error.help("choose items with `[x for x in LIST if …]`, or `[LIST[i] for i in …]`")
            }
            _ => error,
        })?;
        let Some(position) = self.count_of(index.node).filter(|_| kind.is_list()) else {
            let item = self.item_type(list)?;
            return Ok(self.node(Operation::Index, &[list.node, index.node], item, place));
        };
        let is_output = self.is_part_of_an_output(list.node);
        if let Some(len) = kind.len().filter(|&len| is_output && position >= len) {
            let problem = format!("there is no item {position}, since the list has {len}");
            return Err(index.place.error(problem).help("the first item is 0"));
        }
        Ok(self.item(list.node, position, place))
    }

    /// Whether this is an output, or an item of one, whose length the model fixes.
    fn is_part_of_an_output(&self, node: NodeId) -> bool {
        let node = &self.nodes[node.0];
        match node.operation {
            Operation::Field(_) => {
                *self.type_of(node.operands[0]) == Type::record(CollectionId::OUTPUTS)
            }
            Operation::Item(_) => self.is_part_of_an_output(node.operands[0]),
            _ => false,
        }
    }

    fn look_up(&mut self, dict: Operand<'_>, key: Operand<'_>, place: &Place) -> Result {
        let Type::Dict(keys, value) = self.type_of(dict.node) else {
            return Ok(self.unknown(place));
        };
        let value = Type::clone(value);
        let position = self.find_key(Arc::clone(keys), key, place)?;
        Ok(self.node(Operation::Index, &[dict.node, position], value, place))
    }

    pub(super) fn slice(
        &mut self,
        list: &'a Expr,
        bounds: &'a [Option<Box<Expr>>; 2],
        place: &Place,
    ) -> Result {
        let list = self.operand(list);
        let bounds = bounds
            .each_ref()
            .map(|bound| bound.as_deref().map(|bound| self.operand(bound)));
        let mut bound = |bound: Option<Operand<'_>>, default: i64| match bound {
            Some(bound) => self.require(bound, "an integer", Type::may_be_integer),
            None => Ok(self.integer(default, place)),
        };
        let (start, end) = (bound(bounds[0], 0)?, bound(bounds[1], i64::MAX)?);
        self.sliced(list, start, end, place)
    }

    pub(super) fn sliced(
        &mut self,
        list: Operand<'_>,
        start: NodeId,
        end: NodeId,
        place: &Place,
    ) -> Result {
        let item = self.item_type(list)?;
        let position = |bound| {
            let (len, bound) = (self.type_of(list.node).len()?, self.integer_of(bound)?);
            let steps = bound
                .unsigned_abs()
                .try_into()
                .map_or(len, |steps: usize| steps.min(len));
            Some(if bound < 0 { len - steps } else { steps })
        };
        let len = position(end)
            .zip(position(start))
            .map(|(end, start)| end.saturating_sub(start));
        Ok(self.node(
            Operation::Slice,
            &[list.node, start, end],
            Type::list(item, len),
            place,
        ))
    }
}
