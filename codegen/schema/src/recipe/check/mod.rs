//! Resolves a recipe's names and infers its types, and spells each expression out as operations.
//!
//! A mistake is reported, and its expression gets the type that fits anywhere. So one pass finds
//! all mistakes, and none causes another.

mod collections;
mod functions;
mod graph;
mod inputs;
mod lists;
mod loops;
mod names;
mod operators;
mod results;
mod series;

use std::collections::{BTreeMap, HashMap};

use self::collections::Collection;
use self::graph::Facts;
use self::names::Scope;
use super::syntax::{Expr, Form};
use super::types::Type;
use super::{Kind, MAX_DEPTH, Node, NodeId, Operation, Program, Recipe, Variable};
use crate::diagnostic::Report;
use crate::{Diagnostic, Diagnostics, Model, Place};

type Result<T = NodeId, E = Diagnostic> = std::result::Result<T, E>;

struct Checker<'a> {
    recipe: &'a Recipe,
    model: &'a Model,
    /// The file's columns, if a file is at hand.
    columns: Option<&'a [(String, Kind)]>,
    nodes: Vec<Node>,
    /// One for each node.
    facts: Vec<Facts>,
    collections: Vec<Collection<'a>>,
    /// Each parameter and then each value of `[let]`, once it has been checked.
    definitions: Vec<Option<NodeId>>,
    /// Where each of their names is in `definitions`. The name of `each` is just past the end.
    own_names: HashMap<&'a str, usize>,
    /// The item of `each`, once its list has been checked.
    each: Option<NodeId>,
    scope: Scope<'a>,
    /// Each column and collection that is used, with its first use.
    file_names: BTreeMap<String, Place>,
    /// The number or text that each `pad` was given, before it took the shape of the items.
    pad_values: HashMap<NodeId, NodeId>,
    variables: usize,
    /// How many expressions are being checked, one within another.
    depth: usize,
    report: Report,
}

/// A checked expression, and where it is used.
#[derive(Clone, Copy)]
struct Operand<'a> {
    node: NodeId,
    place: &'a Place,
}

impl Recipe {
    /// Checks the recipe against its model, and against a file's columns if those are at hand.
    /// A program that was checked against no columns cannot be evaluated.
    ///
    /// # Errors
    ///
    /// Every mistake that can be seen without an event.
    pub fn check(
        &self,
        model: &Model,
        columns: Option<&[(String, Kind)]>,
    ) -> Result<Program, Diagnostics> {
        let mut checker = Checker {
            recipe: self,
            model,
            columns,
            nodes: Vec::new(),
            facts: Vec::new(),
            collections: vec![Collection::Events, Collection::Outputs],
            definitions: vec![None; self.parameters.len() + self.lets.len()],
            own_names: HashMap::new(),
            each: None,
            scope: Scope::default(),
            file_names: BTreeMap::new(),
            pad_values: HashMap::new(),
            variables: Variable::OUTPUTS.0 + 1,
            depth: 0,
            report: Report::default(),
        };
        for mistake in &self.mistakes {
            checker.report.push(mistake.clone());
        }
        checker.declare_names();
        let each = checker.each();
        checker.check_definitions();
        let filter = self.filter.as_ref().map(|filter| checker.filter(filter));
        let inputs = checker.inputs();
        let results = checker.results(each.as_ref());
        checker.refuse_shared_names();
        checker.report.finish()?;
        Ok(Program {
            nodes: checker.nodes,
            filter,
            each,
            inputs,
            allow_nan: self.allow_nan,
            results,
            file_names: checker.file_names.into_keys().collect(),
        })
    }
}

impl<'a> Checker<'a> {
    fn expr(&mut self, expr: &'a Expr) -> NodeId {
        self.depth += 1;
        let node = match self.depth {
            // Each suggestion takes a look at every column.
            _ if self.report.is_full() => Ok(self.unknown(&expr.place)),
            ..=MAX_DEPTH => self.form(expr),
            _ => Err(expr.place.too_deep()),
        };
        self.depth -= 1;
        self.recover(node, &expr.place)
    }

    /// The node, or one that fits anywhere once the mistake has been reported.
    fn recover(&mut self, node: Result, place: &Place) -> NodeId {
        self.report
            .check(node)
            .unwrap_or_else(|| self.unknown(place))
    }

    fn form(&mut self, expr: &'a Expr) -> Result {
        let place = &expr.place;
        match &expr.form {
            Form::Mistake => Ok(self.unknown(place)),
            Form::Blank => Err(place.error("this is left to fill")),
            Form::Constant(constant) => Ok(self.constant(constant.clone(), place)),
            Form::Name(name) => self.name(name, place),
            Form::List(items) => self.list(items, place),
            Form::Starred(_) => Err(place.error("`*` can only stand before an item of a list")),
            Form::Dict(entries) => self.dict(entries, place),
            Form::Attribute(value, name) => {
                let value = self.operand(value);
                self.member(value, &name.text, &name.place, place)
            }
            Form::Index(list, index) => self.index(list, index, place),
            Form::Slice(list, bounds) => self.slice(list, bounds, place),
            Form::Call(function, arguments) => self.call(function, arguments, place),
            Form::Lambda(..) => {
                Err(place.error("a `lambda` can only be the `key=` of `min`, `max` or `sorted`"))
            }
            Form::Negate(number) => self.signed(number, true, place),
            Form::Plus(number) => self.signed(number, false, place),
            Form::Not(condition) => Ok(self.not(condition, place)),
            Form::Arithmetic(operator, sides) => self.operator(*operator, sides, place),
            Form::Compare(first, links) => Ok(self.comparisons(first, links, place)),
            Form::And(sides) => Ok(self.logic(Operation::And, sides, place)),
            Form::Or(sides) => Ok(self.logic(Operation::Or, sides, place)),
            Form::If(parts) => self.conditional(parts, place),
            Form::Comprehension(item, loops) => Ok(self.comprehension(item, loops, place)),
        }
    }

    /// Checks an expression, and keeps its place for messages. The node of a name has the place of
    /// its definition.
    fn operand(&mut self, expr: &'a Expr) -> Operand<'a> {
        Operand {
            node: self.expr(expr),
            place: &expr.place,
        }
    }

    /// The operand's node, or a mistake if its type is not `wanted`.
    fn require(&self, operand: Operand<'_>, wanted: &str, fits: fn(&Type) -> bool) -> Result {
        let found = self.type_of(operand.node);
        if fits(found) {
            return Ok(operand.node);
        }
        Err(operand
            .place
            .error(format!("this is {found}, where {wanted} belongs")))
    }
}
