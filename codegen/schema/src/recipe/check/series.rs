//! The functions that make lists, or take them.

use sonic_text::count;

use super::functions::Call;
use super::{Checker, Operand, Result};
use crate::Place;
use crate::recipe::syntax::Form;
use crate::recipe::types::Type;
use crate::recipe::{Arithmetic, Constant, NanRule, NodeId, Operation};

/// The most items that `combinations` takes at a time.
const MAX_COMBINED: usize = 16;

impl<'a> Checker<'a> {
    pub(super) fn of_lists(&mut self, call: &Call<'a, '_>) -> Result {
        let (list, place) = (call.plain[0], call.place);
        let (operation, kind) = match call.name {
            "min" | "max" => return self.extreme(call),
            "sorted" => return self.sorted(call),
            "range" => return self.range(call),
            "zip" => return self.zip(&call.plain, place),
            "enumerate" => return self.enumerate(list, place),
            "combinations" => return self.combinations(list, call.plain[1], place),
            "pad" => return self.pad(call),
            "len" => {
                self.require(list, "a list", Type::may_be_list)?;
                (Operation::Len, Type::Integer)
            }
            "sum" => match self.items_of(list, "numbers", Type::may_be_number)? {
                Type::Float => (Operation::Sum, Type::Float),
                _ => (Operation::Sum, Type::Integer),
            },
            "argmax" => {
                self.items_of(list, "numbers", Type::may_be_number)?;
                let (greatest, nan) = (true, NanRule::Spoils);
                (Operation::Extreme { greatest, nan }, Type::Integer)
            }
            name => {
                self.items_of(list, "conditions", Type::may_be_bool)?;
                (
                    if name == "any" {
                        Operation::Any
                    } else {
                        Operation::All
                    },
                    Type::Bool,
                )
            }
        };
        Ok(self.node(operation, &[list.node], kind, place))
    }

    fn items_of(&self, list: Operand<'_>, wanted: &str, fits: fn(&Type) -> bool) -> Result<Type> {
        let item = self.item_type(list)?;
        if fits(&item) {
            return Ok(item);
        }
        let found = self.type_of(list.node);
        Err(list
            .place
            .error(format!("this is {found}, where a list of {wanted} belongs")))
    }

    /// What the items of `list` are put in order by.
    fn keys(&mut self, list: Operand<'_>, call: &Call<'a, '_>) -> Result {
        let has_order = |kind: &Type| kind.may_be_number() || *kind == Type::Text;
        let Some(key) = call.keyword("key") else {
            let items = self.items_of(list, "numbers", has_order).map(|_| list.node);
            return items.map_err(|error| match self.type_of(list.node).item() {
                Some(Type::Record(_)) => {
                    error.help("say what to compare, as in `key=lambda x: x.pt`")
                }
                _ => error,
            });
        };
        let Form::Lambda(name, body) = &key.form else {
            return Err(key
                .place
                .error("`key` must be a `lambda`")
                .help("write `key=lambda x: abs(x)`"));
        };
        self.map(list, &key.place, |checker, item| {
            checker.scope.items.push((&name.text, item));
            let key = checker.operand(body);
            checker.scope.items.pop();
            checker.require(key, "a number", has_order)
        })
    }

    fn extreme(&mut self, call: &Call<'a, '_>) -> Result {
        let (greatest, has_key, place) = (
            call.name == "max",
            call.keyword("key").is_some(),
            call.place,
        );
        let values: Vec<_> = call.plain.iter().map(|own| own.node).collect();
        let list = match call.plain[..] {
            [list] => list,
            [a, b] if !has_key && values.iter().all(|&own| *self.type_of(own) != Type::Text) => {
                let operator = if greatest {
                    Arithmetic::Max
                } else {
                    Arithmetic::Min
                };
                return Ok(self.arithmetic(
                    operator,
                    self.number(a, place)?,
                    self.number(b, place)?,
                    place,
                ));
            }
            _ => {
                let tuple = self.tuple(&values, place);
                let node = self.provided(tuple, &values, place);
                Operand { node, place }
            }
        };
        let (item, keys) = (self.item_type(list)?, self.keys(list, call)?);
        let nan = if has_key {
            NanRule::Loses
        } else {
            NanRule::Wins
        };
        let position = self.node(
            Operation::Extreme { greatest, nan },
            &[keys],
            Type::Integer,
            place,
        );
        Ok(self.node(Operation::Index, &[list.node, position], item, place))
    }

    fn sorted(&mut self, call: &Call<'a, '_>) -> Result {
        let list = call.plain[0];
        let (item, keys) = (self.item_type(list)?, self.keys(list, call)?);
        let (kind, operands) = (
            Type::list(item, self.type_of(list.node).len()),
            [list.node, keys],
        );
        let condition = call
            .keyword("reverse")
            .map(|reverse| self.condition(reverse));
        let is_reversed = condition
            .and_then(|own| self.constant_of(own))
            .map(|own| *own == Constant::Bool(true));
        let mut sort = |reverse| {
            self.node(
                Operation::Sort { reverse },
                &operands,
                kind.clone(),
                call.place,
            )
        };
        let (Some(condition), None) = (condition, is_reversed) else {
            return Ok(sort(is_reversed == Some(true)));
        };
        let operands = [condition, sort(true), sort(false)];
        Ok(self.node(Operation::If, &operands, kind, call.place))
    }

    fn range(&mut self, Call { plain, place, .. }: &Call<'_, '_>) -> Result {
        let bounds = plain
            .iter()
            .map(|&own| self.require(own, "an integer", Type::may_be_integer));
        let mut bounds = bounds.collect::<Result<Vec<_>>>()?;
        if bounds.len() == 1 {
            bounds.insert(0, self.integer(0, place));
        }
        if bounds.len() == 2 {
            bounds.push(self.integer(1, place));
        }
        let len = match [0, 1, 2].map(|position| self.integer_of(bounds[position])) {
            [_, _, Some(0)] => return Err(place.error("the step of a range cannot be 0")),
            [Some(start), Some(end), Some(step)] => {
                let distance = ((end - start) * step.signum()).max(0).unsigned_abs();
                distance.div_ceil(step.unsigned_abs()).try_into().ok()
            }
            _ => None,
        };
        Ok(self.node(
            Operation::Range,
            &bounds,
            Type::list(Type::Integer, len),
            place,
        ))
    }

    fn zip(&mut self, lists: &[Operand<'_>], place: &Place) -> Result {
        let items = lists
            .iter()
            .map(|&list| self.item_type(list))
            .collect::<Result<_>>()?;
        let mut lengths = lists
            .iter()
            .filter_map(|list| Some((self.type_of(list.node).len()?, list.place)));
        let len = lengths.next().map(|(len, _)| len);
        if let (Some(len), Some((other, place))) =
            (len, lengths.find(|&(other, _)| Some(other) != len))
        {
            return Err(place.error(format!(
                "this list has {}, but one before it has {len}",
                count(other, "item")
            )));
        }
        let lists: Vec<_> = lists.iter().map(|list| list.node).collect();
        Ok(self.node(
            Operation::Zip,
            &lists,
            Type::list(Type::Tuple(items), len),
            place,
        ))
    }

    fn enumerate(&mut self, list: Operand<'_>, place: &Place) -> Result {
        let len = self.node(Operation::Len, &[list.node], Type::Integer, place);
        let bounds = [self.integer(0, place), len, self.integer(1, place)];
        let node = self.node(
            Operation::Range,
            &bounds,
            Type::list(Type::Integer, None),
            place,
        );
        self.zip(&[Operand { node, place }, list], place)
    }

    fn combinations(&mut self, list: Operand<'_>, size: Operand<'_>, place: &Place) -> Result {
        let item = self.item_type(list)?;
        let Some(size @ 1..=MAX_COMBINED) = self.count_of(size.node) else {
            return Err(size
                .place
                .error(format!("this must be a constant from 1 to {MAX_COMBINED}")));
        };
        let kind = Type::list(Type::Tuple(vec![item; size].into()), None);
        Ok(self.node(Operation::Combinations(size), &[list.node], kind, place))
    }

    fn pad(&mut self, call: &Call<'a, '_>) -> Result {
        let (list, length, place) = (call.plain[0], call.plain[1], call.place);
        let given = call
            .plain
            .get(2)
            .copied()
            .or_else(|| Some(self.operand(call.keyword("value")?)));
        let item = self.item_type(list)?;
        self.require(length, "an integer", Type::may_be_integer)?;
        if self
            .integer_of(length.node)
            .is_some_and(|length| length < 0)
        {
            return Err(length.place.error("a length cannot be negative"));
        }
        if let Some(value) = given.filter(|value| value.place.text() == "None") {
            let error = value.place.error("`pad` cannot fill with None");
            return Err(error.help("`[x[i] for i in range(n)]` has None past the end of `x`"));
        }
        let value = given.map_or_else(|| self.integer(0, place), |value| value.node);
        let is_plain = !self.type_of(value).is_list();
        let first = self.item(list.node, 0, place);
        let filler = if is_plain {
            self.shaped_like(first, &item, value, place)
        } else {
            value
        };
        let Some(kind) = item.or(self.type_of(filler)) else {
            let (list, value) = (self.type_of(list.node), self.type_of(value));
            let error = given
                .map_or(place, |own| own.place)
                .error(format!("{list} cannot be filled with {value}"));
            return Err(match item {
                Type::Record(_) => {
                    error.help("pad their fields, as in `pad([j.pt for j in Jet], 4)`")
                }
                _ => error,
            });
        };
        // Without a file, items of unknown type may be lists, whose shape the filler would take.
        let is_open = item == Type::Unknown && is_plain && self.columns.is_none();
        let kind = Type::list(
            if is_open { item } else { kind },
            self.count_of(length.node),
        );
        let padded = self.node(
            Operation::Pad,
            &[list.node, length.node, filler],
            kind,
            place,
        );
        self.pad_values.extend(is_plain.then_some((padded, value)));
        Ok(padded)
    }

    /// Lists of `value` in the shape of `sample`, which is None if there is no item to go by.
    fn shaped_like(&mut self, sample: NodeId, kind: &Type, value: NodeId, place: &Place) -> NodeId {
        let part = |checker: &mut Self, position, kind| {
            let sample = checker.item(sample, position, place);
            checker.shaped_like(sample, kind, value, place)
        };
        match kind {
            Type::Tuple(items) if self.has_room() => {
                let items: Vec<_> = items
                    .iter()
                    .enumerate()
                    .map(|(position, kind)| part(self, position, kind))
                    .collect();
                let tuple = self.tuple(&items, place);
                self.provided(tuple, &[value], place)
            }
            Type::List(list) => {
                let length = if let Some(len) = list.len {
                    self.integer(len, place)
                } else {
                    let operands = [
                        self.node(Operation::Len, &[sample], Type::Integer, place),
                        self.integer(0, place),
                    ];
                    self.node(Operation::FillNone, &operands, Type::Integer, place)
                };
                let item = part(self, 0, &list.item);
                self.repeated(item, length, place)
            }
            _ => value,
        }
    }

    pub(super) fn repeated(&mut self, item: NodeId, length: NodeId, place: &Place) -> NodeId {
        let kind = Type::list(self.type_of(item).clone(), self.count_of(length));
        let empty = self.tuple(&[], place);
        self.node(Operation::Pad, &[empty, length, item], kind, place)
    }
}
