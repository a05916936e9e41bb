//! Fits `[inputs]` or `[features]` to the model.

use std::iter::successors;

use sonic_text::{closest, count};

use super::collections::element_type;
use super::lists::MIXED;
use super::{Checker, Operand, Result};
use crate::diagnostic::{quoted, suggest};
use crate::recipe::file::Definition;
use crate::recipe::syntax::Form;
use crate::recipe::types::Type;
use crate::recipe::{Constant, Input, Inputs, NodeId, Operation};
use crate::{Datatype, Diagnostic, Dim, Model, Place, Tensor};

/// What an expression has to fill.
struct Slot<'a> {
    /// Such as "input `x`".
    title: String,
    element: Datatype,
    dims: &'a [Dim],
}

impl Slot<'_> {
    fn describe(&self) -> String {
        let dims: Vec<_> = self.dims.iter().map(Dim::to_string).collect();
        format!("{} is {} [{}]", self.title, self.element, dims.join(", "))
    }
}

impl Model {
    /// Whether the network was exported for a batch of exactly one, which its config cannot call a
    /// batch. A recipe leaves that axis out, as it does any batch axis.
    #[must_use]
    pub fn takes_batches_of_one(&self) -> bool {
        let starts_with_one = |tensor: &Tensor| tensor.dims[0] == Dim::Fixed(1);
        self.max_batch_size == 0
            && self.inputs.iter().all(|input| input.dims.len() > 1)
            && self.inputs.iter().chain(&self.outputs).all(starts_with_one)
    }
}

impl<'a> Checker<'a> {
    pub(super) fn inputs(&mut self) -> Inputs {
        let (recipe, model) = (self.recipe, self.model);
        let Some(Definition { name: first, .. }) = recipe.features.first() else {
            let names: Vec<_> = model
                .inputs
                .iter()
                .map(|own| (own.name.as_str(), own.optional))
                .collect();
            let given = self.pair(&recipe.inputs, &names, "input");
            let input = |(given, tensor): (Option<_>, _)| Some(self.input(given?, tensor));
            return Inputs::Tensors(given.into_iter().zip(&model.inputs).map(input).collect());
        };
        if let Some(input) = recipe.inputs.first() {
            self.report.push(
                input
                    .name
                    .place
                    .error("a recipe has `[inputs]` or `[features]`, but not both"),
            );
        }
        let Some(preprocess) = &model.preprocess else {
            let error = first
                .place
                .error("features need a preprocess.json in the model's folder");
            self.report
                .push(error.help("without one, fill the tensors in `[inputs]`"));
            return Inputs::Features(Vec::new());
        };
        let names: Vec<_> = preprocess
            .features
            .iter()
            .map(|own| (own.name.as_str(), false))
            .collect();
        let given = self.pair(&recipe.features, &names, "feature");
        let feature = |given: &'a Definition| {
            let slot = Slot {
                title: format!("feature {}", quoted(&given.name.text)),
                element: Datatype::Fp32,
                dims: &[Dim::Variable],
            };
            self.fill(given, &slot)
        };
        Inputs::Features(given.into_iter().flatten().map(feature).collect())
    }

    /// The definition for each of the model's `names`, some of which are optional.
    fn pair(
        &mut self,
        given: &'a [Definition],
        names: &[(&str, bool)],
        noun: &str,
    ) -> Vec<Option<&'a Definition>> {
        let find = |name: &str| given.iter().find(|own| own.name.text == name);
        let mut missing: Vec<_> = names
            .iter()
            .filter(|(name, _)| find(name).is_none())
            .collect();
        for Definition { name, value } in given {
            if names.iter().all(|(own, _)| *own != name.text) {
                let error = name
                    .place
                    .error(format!("the model has no {noun} {}", quoted(&name.text)));
                let known = if missing.is_empty() {
                    names.iter().collect()
                } else {
                    missing.clone()
                };
                self.report
                    .push(error.help(suggest(&name.text, known.iter().map(|own| own.0))));
                // A misspelt name is one mistake, and not two.
                let meant = closest(&name.text, missing.iter().map(|own| own.0));
                let is_only_one = missing.len() == 1;
                missing.retain(|own| Some(own.0) != meant && !is_only_one);
                self.expr(value);
            }
        }
        let missing: Vec<_> = missing
            .iter()
            .filter(|(_, is_optional)| !is_optional)
            .map(|own| quoted(own.0))
            .collect();
        if !missing.is_empty() {
            let problem = format!("`[{noun}s]` lacks {}", missing.join(", "));
            let place = given.last().map(|own| &own.name.place).or(self
                .recipe
                .model
                .as_ref()
                .map(|(_, place)| place));
            let error = place.map_or_else(
                || Diagnostic::error(&problem),
                |place| place.error(&problem),
            );
            self.report
                .push(error.help(format!("the model needs an expression for each {noun}")));
        }
        names.iter().map(|(name, _)| find(name)).collect()
    }

    fn input(&mut self, given: &'a Definition, tensor: &Tensor) -> Input {
        let is_wrapped = self.model.takes_batches_of_one();
        let slot = Slot {
            title: format!("input {}", quoted(&tensor.name)),
            element: tensor.element,
            dims: &tensor.dims[is_wrapped.into()..],
        };
        let mut input = self.fill(given, &slot);
        self.pad_to_tensor(&mut input, &slot, !is_wrapped);
        if is_wrapped {
            input.value = self.tuple(&[input.value], &input.place);
        }
        input
    }

    /// A `pad` that fills a whole tensor takes its filler's shape from there, since the list may have
    /// no item to go by. If the filler is 0, the evaluator need not even write it.
    fn pad_to_tensor(&mut self, input: &mut Input, slot: &Slot<'_>, may_skip_zeros: bool) {
        let (node, place) = (input.value, &input.place);
        let sizes: Option<Vec<_>> = slot.dims[1..].iter().map(|dim| dim.size()).collect();
        let (Some(&value), Some(sizes), &[list, length, _]) = (
            self.pad_values.get(&node),
            sizes,
            &*self.nodes[node.0].operands,
        ) else {
            return;
        };
        let number = self.constant_of(value).and_then(Constant::as_float);
        let is_zero =
            number.is_some_and(|number| number.to_bits() == 0) && slot.element != Datatype::Bytes;
        if let Some(padded_to) = self.count_of(length).filter(|_| is_zero && may_skip_zeros) {
            let start = self.integer(0, place);
            let cut = self.sliced(Operand { node: list, place }, start, length, place);
            (input.value, input.padded_to) = (self.recover(cut, place), Some(padded_to));
            return;
        }
        // A number fills an axis of 1, so the items may have fewer axes than the tensor.
        let levels = successors(self.type_of(list).item(), |kind| {
            kind.item().filter(|_| kind.is_list())
        });
        let axes = match levels.enumerate().last() {
            Some((axes, innermost)) if innermost != Type::Unknown => axes.min(sizes.len()),
            _ => sizes.len(),
        };
        let filler = sizes[..axes].iter().rfold(value, |item, &size| {
            let size = self.integer(size, place);
            self.repeated(item, size, place)
        });
        input.value = self.node(
            Operation::Pad,
            &[list, length, filler],
            Type::Unknown,
            place,
        );
    }

    fn fill(&mut self, given: &'a Definition, slot: &Slot<'_>) -> Input {
        let place = &given.value.place;
        let node = if matches!(given.value.form, Form::Blank) {
            Err(place.error(format!("{} is left to fill", slot.title)))
        } else {
            let node = self.expr(&given.value);
            self.fit(self.type_of(node), Some(node), slot.dims, slot, place)
                .map(|()| node)
        };
        Input {
            value: self.recover(node.map_err(|error| error.help(slot.describe())), place),
            padded_to: None,
            place: place.clone(),
        }
    }

    /// Whether a value of this type fills `dims`. If its `node` is known, that leads to the very
    /// item that is at fault.
    fn fit(
        &self,
        kind: &Type,
        node: Option<NodeId>,
        dims: &[Dim],
        slot: &Slot<'_>,
        place: &Place,
    ) -> Result<()> {
        let Some((dim, inner)) = dims.split_first() else {
            let wants_text = element_type(slot.element) == Type::Text;
            return match kind {
                Type::Unknown => Ok(()),
                Type::Text if wants_text => Ok(()),
                _ if kind.may_be_number() && !wants_text => Ok(()),
                _ => Err(place.error(format!(
                    "this is {kind}, where {} belongs",
                    if wants_text { "text" } else { "a number" }
                ))),
            };
        };
        let misfit = match (dim.size(), kind.len()) {
            _ if *kind == Type::Unknown => return Ok(()),
            (Some(size), Some(len)) if size != len => format!(
                "this list has {}, but its axis has {size}",
                count(len, "item")
            ),
            (Some(size @ 2..), _) if !kind.is_list() => {
                format!("this is {kind}, where a list of {size} belongs")
            }
            _ if !kind.is_list() => return self.fit(kind, node, inner, slot, place),
            _ => return self.fit_items(kind, node, inner, slot, place),
        };
        Err(place.error(misfit))
    }

    fn fit_items(
        &self,
        list: &Type,
        node: Option<NodeId>,
        dims: &[Dim],
        slot: &Slot<'_>,
        place: &Place,
    ) -> Result<()> {
        let fit_node = |item: NodeId| {
            // The node of a name has the place of its definition, where there may be nothing wrong.
            let own = &self.nodes[item.0].place;
            self.fit(
                self.type_of(item),
                Some(item),
                dims,
                slot,
                if place.holds(own) { own } else { place },
            )
        };
        match node.map(|node| (&self.nodes[node.0].operation, &*self.nodes[node.0].operands)) {
            Some((Operation::Tuple, items)) => items.iter().copied().try_for_each(fit_node)?,
            Some((Operation::Comprehension(_), &[_, item, ..])) => return fit_node(item),
            Some((Operation::Pad, &[items, ..]))
                if node.is_some_and(|own| self.pad_values.contains_key(&own)) =>
            {
                return self.fit_items(self.type_of(items), Some(items), dims, slot, place);
            }
            _ => {}
        }
        self.fit(
            &list.item().ok_or_else(|| place.error(MIXED))?,
            None,
            dims,
            slot,
            place,
        )
    }
}
