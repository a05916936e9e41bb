//! Types `[results]`, and sees that each lines up with the collection that it is named after.

use std::collections::HashSet;

use super::{Checker, Operand, Result};
use crate::diagnostic::quoted;
use crate::recipe::syntax::Name;
use crate::recipe::types::Type;
use crate::recipe::{CollectionId, Each, Kind, NodeId, Operation, Output, Stored, Variable};
use crate::{Datatype, Place, Source};

impl Checker<'_> {
    pub(super) fn results(&mut self, each: Option<&Each>) -> Vec<Output> {
        let (recipe, model, mut results) = (self.recipe, self.model, Vec::new());
        self.scope.has_outputs = true;
        for given in &recipe.results {
            let value = self.operand(&given.value);
            let result = self.result(&given.name.text, value).and_then(|result| {
                let collection = self.collection_of(&given.name, each, value.node)?;
                Ok(Output {
                    collection,
                    ..result
                })
            });
            results.extend(self.report.check(result));
        }
        for output in model.outputs.iter().filter(|_| recipe.results.is_empty()) {
            let source = Source::new("the model's outputs", &output.name);
            let place = &Place::new(&source, 0..source.text().len());
            let node = self.outputs(place);
            let node = self.member(Operand { node, place }, &output.name, place, place);
            let result = node.and_then(|node| self.result(&output.name, Operand { node, place }));
            results.extend(self.report.check(result));
        }
        results
    }

    fn result(&self, name: &str, value: Operand<'_>) -> Result<Output> {
        let own = self.type_of(value.node);
        let kind = own.kind().ok_or_else(|| {
            let error = value
                .place
                .error(format!("this is {own}, which a result cannot be"));
            error.help("a result is a number, a boolean, text, or a list of one of those")
        })?;
        let used = self.outputs_in(value.node);
        Ok(Output {
            name: name.to_owned(),
            value: value.node,
            kind,
            is_single: !used.is_empty() && !used.contains(&Datatype::Fp64),
            collection: None,
        })
    }

    /// The datatypes of the float outputs that a value is computed from. One that only chooses
    /// between other values does not count, so that it cannot round them.
    fn outputs_in(&self, value: NodeId) -> Vec<Datatype> {
        let (mut open, mut seen, mut datatypes) = (vec![value], HashSet::new(), Vec::new());
        while let Some(id) = open.pop() {
            let has_floats = self
                .type_of(id)
                .kind()
                .is_none_or(|kind| *kind.innermost() == Kind::Float);
            if !has_floats || !self.depends_on(id, Variable::OUTPUTS) || !seen.insert(id) {
                continue;
            }
            let node = &self.nodes[id.0];
            if let Operation::Field(stored) = &node.operation
                && let [(_, Stored::Output(position))] = stored[..]
            {
                datatypes.push(self.model.outputs[position].element);
            }
            open.extend(&node.operands);
        }
        datatypes
    }

    /// The collection of lists that a result is named after, if there is one.
    fn collection_of(
        &self,
        name: &Name,
        each: Option<&Each>,
        value: NodeId,
    ) -> Result<Option<String>> {
        let mut prefixes = name
            .text
            .match_indices('_')
            .map(|(end, _)| &name.text[..end]);
        let kind_of = |prefix| {
            let records = self
                .column(prefix)
                .filter(|kind| matches!(kind.innermost(), Kind::Record(_)));
            records.or_else(|| Some(&self.with_prefix(prefix).next()?.1.1))
        };
        let Some((prefix, kind)) = prefixes.find_map(|prefix| Some((prefix, kind_of(prefix)?)))
        else {
            return Ok(None);
        };
        let (is_list, list) = (
            matches!(kind, Kind::List(..)),
            each.map_or(value, |each| each.list),
        );
        let lines_up = if is_list {
            self.follows(list, prefix) || *self.type_of(list) == Type::Unknown
        } else {
            each.is_none()
        };
        if lines_up || self.recipe.is_each_lost {
            return Ok(is_list.then(|| prefix.to_owned()));
        }
        let problem = format!(
            "{} is named after {}, but does not line up with it",
            quoted(&name.text),
            quoted(prefix)
        );
        let cure = match each {
            None => format!("or add {}", quoted(&format!("each = \"x in {prefix}\""))),
            Some(_) => "such as one with the prefix of the list of `each`".to_owned(),
        };
        Err(name
            .place
            .error(problem)
            .help(format!("choose another name, {cure}")))
    }

    /// Whether a list has an item for each item of the collection `prefix`.
    fn follows(&self, list: NodeId, prefix: &str) -> bool {
        let is_own = |name: &str| {
            name.strip_prefix(prefix)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
        };
        let (mut open, mut seen) = (vec![list], HashSet::new());
        while let Some(id) = open.pop() {
            let node = &self.nodes[id.0];
            match (&node.operation, &*node.operands) {
                _ if !seen.insert(id) => {}
                (Operation::Field(_), _) if self.file_name(id).is_some_and(is_own) => return true,
                (Operation::Comprehension(_), &[list, _]) => open.push(list),
                (Operation::Zip, lists) => open.extend(lists),
                (Operation::Range, &[start, end, step])
                    if [start, step].map(|own| self.integer_of(own)) == [Some(0), Some(1)] =>
                {
                    // NanoAOD counts `Jet` in `nJet`.
                    if self.file_name(end).and_then(|name| name.strip_prefix('n')) == Some(prefix) {
                        return true;
                    }
                    let end = &self.nodes[end.0];
                    open.extend(
                        end.operands
                            .iter()
                            .filter(|_| end.operation == Operation::Len),
                    );
                }
                _ => {}
            }
        }
        false
    }

    /// The name of the column that a node is, or of the first column of its collection.
    fn file_name(&self, node: NodeId) -> Option<&str> {
        let Operation::Field(stored) = &self.nodes[node.0].operation else {
            return None;
        };
        match &stored[..] {
            [(CollectionId::EVENTS, Stored::Member(path, _))] => Some(&path[0]),
            [(CollectionId::EVENTS, Stored::Gathered(_, first))] => Some(first),
            _ => None,
        }
    }
}
