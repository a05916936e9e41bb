//! What a name means: an item of a loop, a value of the recipe's own, a constant or a column.

use std::f64::consts::PI;
use std::mem;

use super::{Checker, Result};
use crate::Place;
use crate::diagnostic::quoted;
use crate::recipe::file::Definition;
use crate::recipe::syntax::{Expr, Name, Target};
use crate::recipe::types::Type;
use crate::recipe::{CollectionId, Constant, Each, NodeId, Operation, Variable};

const BUILT_IN: [&str; 5] = ["pi", "nan", "inf", "columns", "outputs"];

/// The names that an expression can see, beside the file's.
#[derive(Default)]
pub(super) struct Scope<'a> {
    /// The items of the loops around it, the innermost last.
    pub(super) items: Vec<(&'a str, NodeId)>,
    /// The position of the definition that it is part of, which sees only those above.
    definition: Option<usize>,
    pub(super) has_outputs: bool,
}

impl<'a> Checker<'a> {
    fn definitions(&self) -> impl Iterator<Item = &'a Definition> + use<'a> {
        self.recipe.parameters.iter().chain(&self.recipe.lets)
    }

    fn each_name(&self) -> Option<&'a Name> {
        match &self.recipe.each.as_ref()?.target {
            Target::Name(name) => Some(name),
            Target::Several(..) => None,
        }
    }

    fn names_of_its_own(&self) -> impl Iterator<Item = &'a Name> + use<'a> {
        self.definitions()
            .map(|own| &own.name)
            .chain(self.each_name())
    }

    pub(super) fn declare_names(&mut self) {
        let names: Vec<_> = self.names_of_its_own().collect();
        for (position, &Name { text, place }) in names.iter().enumerate() {
            let first = *self.own_names.entry(text).or_insert(position);
            let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
            let name = quoted(text);
            self.report.push(if first != position {
                (place.error(format!("{name} is defined twice")))
                    .and_at(&names[first].place, "the other one")
            } else if BUILT_IN.contains(&text.as_str()) {
                place
                    .error(format!("{name} has a meaning already"))
                    .help("choose another name")
            } else if !text.chars().all(is_letter)
                || text.chars().next().is_none_or(char::is_numeric)
            {
                let error = place.error(format!("no expression could name {name}"));
                error.help("a name has letters, digits and `_`, and does not start with a digit")
            } else {
                continue;
            });
        }
    }

    pub(super) fn check_definitions(&mut self) {
        for position in 0..self.definitions.len() {
            self.definition(position);
        }
    }

    /// A definition is checked when it is first needed, since `each` may use some and others use it.
    fn definition(&mut self, position: usize) -> NodeId {
        if let Some(node) = self.definitions[position] {
            return node;
        }
        let definition = self
            .definitions()
            .nth(position)
            .expect("each has a place in the list");
        let own = Scope {
            definition: Some(position),
            ..Scope::default()
        };
        let outer = mem::replace(&mut self.scope, own);
        let node = self.expr(&definition.value);
        self.scope = outer;
        *self.definitions[position].insert(node)
    }

    pub(super) fn name(&mut self, name: &str, place: &Place) -> Result {
        if let Some(&(_, item)) = self.scope.items.iter().rfind(|(own, _)| *own == name) {
            return Ok(item);
        }
        let (own, here) = (self.own_names.get(name).copied(), self.scope.definition);
        match (own, name) {
            (Some(position), _) if position == self.definitions.len() => {
                self.each.ok_or_else(|| {
                    place.error(format!(
                        "the list of `each` cannot depend on {}, which is one of its items",
                        quoted(name)
                    ))
                })
            }
            (Some(position), _) if here.is_none_or(|here| position < here) => {
                Ok(self.definition(position))
            }
            (Some(_), _) if self.columns.is_some() && !self.is_in_file(name) => {
                let error = place.error(format!("{} is not defined yet", quoted(name)));
                Err(error.help("a value of `[let]` can use only those above it"))
            }
            (_, "pi") => Ok(self.constant(Constant::Float(PI), place)),
            (_, "nan") => Ok(self.constant(Constant::Float(f64::NAN), place)),
            (_, "inf") => Ok(self.constant(Constant::Float(f64::INFINITY), place)),
            (_, "columns") => Ok(self.event(place)),
            (_, "outputs") if self.scope.has_outputs => Ok(self.outputs(place)),
            (_, "outputs") => Err(place.error("`outputs` can only be used in `[results]`")),
            _ if self.recipe.is_each_lost && !self.is_in_file(name) => Ok(self.unknown(place)),
            _ => {
                let event = self.event(place);
                self.field(event, name, place, place)
            }
        }
    }

    fn event(&mut self, place: &Place) -> NodeId {
        self.variable(Variable::EVENT, Type::record(CollectionId::EVENTS), place)
    }

    pub(super) fn outputs(&mut self, place: &Place) -> NodeId {
        self.variable(
            Variable::OUTPUTS,
            Type::record(CollectionId::OUTPUTS),
            place,
        )
    }

    /// The names that are not the file's, for a suggestion.
    pub(super) fn names_in_scope(&self) -> impl Iterator<Item = &'a str> {
        let own = self.names_of_its_own().map(|name| name.text.as_str());
        let items = self.scope.items.iter().map(|&(name, _)| name);
        items.chain(own).chain(["True", "False", "None"])
    }

    pub(super) fn each(&mut self) -> Option<Each> {
        let each = self.recipe.each.as_ref()?;
        let list = self.operand(&each.list);
        let item = self.item_type(list);
        let item = self.report.check(item).unwrap_or(Type::Unknown);
        let is_whole = matches!(self.nodes[list.node.0].operation, Operation::Field(_));
        if matches!(item, Type::Record(_)) && !is_whole {
            let error = list
                .place
                .error("`each` takes a whole collection, so that results line up with it");
            self.report
                .push(error.help("choose from it with `if`, as in `jet in Jet if jet.pt > 20`"));
        }
        self.each = Some(self.variable(Variable::EACH, item, list.place));
        if let Target::Several(place, _) = &each.target {
            let error = place.error("`each` has one name for its item");
            self.report
                .push(error.help("take the item apart in `[let]`, as in `a = \"pair[0]\"`"));
            let unknown = self.unknown(place);
            self.bind(&each.target, unknown);
        }
        Some(Each {
            list: list.node,
            conditions: each
                .conditions
                .iter()
                .map(|own| self.condition(own))
                .collect(),
        })
    }

    pub(super) fn filter(&mut self, filter: &'a Expr) -> NodeId {
        let node = self.condition(filter);
        if let Some(name) = self
            .each_name()
            .filter(|_| self.depends_on(node, Variable::EACH))
        {
            let problem = format!(
                "`where` is about the event, but this depends on {}",
                quoted(&name.text)
            );
            self.report.push(
                filter
                    .place
                    .error(problem)
                    .help("choose items with the `if` of `each`"),
            );
        }
        node
    }

    /// After `Jet = [j for j in Jet if …]`, an index from the file would find another jet.
    pub(super) fn refuse_shared_names(&mut self) {
        for (position, Name { text, place }) in self.names_of_its_own().enumerate() {
            let value = self.definitions.get(position).copied().flatten();
            let has_records = matches!(
                value.and_then(|own| self.type_of(own).item()),
                Some(Type::Record(_))
            );
            let prefix = format!("{text}_");
            let member = self.file_names.range(prefix.clone()..).next();
            let member = member.filter(|(own, _)| has_records && own.starts_with(&prefix));
            if let Some(used) = self.file_names.get(text).or(member.map(|(_, used)| used)) {
                let problem = format!("{} is a name of both the recipe and the file", quoted(text));
                let error = place.error(problem).and_at(used, "this is the file's");
                self.report
                    .push(error.help("give the recipe's value another name"));
            }
        }
    }
}
