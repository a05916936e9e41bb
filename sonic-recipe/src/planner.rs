//! Turns a program's nodes into steps, each in the outermost frame that it can be in.

use std::collections::HashMap;

use sonic_schema::recipe::{
    Arithmetic, Comparison, Constant, Function, NodeId, Operation, Program, Stored, Variable,
};

use crate::kernels::broadcasts;
use crate::plan::{Action, Frame, Load, Plan, Step, StepId};
use crate::reads::Reads;

const FIRST_SLICE_LEN: usize = 32;

struct Planner<'a> {
    program: &'a Program,
    reads: &'a Reads,
    steps: Vec<Step>,
    /// A step that is asked for twice is made once.
    known: HashMap<(Action, Vec<StepId>, Frame), StepId>,
    /// The step of each node, for each set of steps that its variables have stood for.
    planned: HashMap<(NodeId, Vec<StepId>), StepId>,
    variables: HashMap<Variable, StepId>,
    /// The node that new steps are part of.
    node: NodeId,
}

/// The plan that finds each event's entries, and computes `values` for each. `anchor` is any node.
pub(crate) fn plan(program: &Program, reads: &Reads, values: &[NodeId], anchor: NodeId) -> Plan {
    let mut planner = Planner {
        program,
        reads,
        steps: Vec::new(),
        known: HashMap::new(),
        planned: HashMap::new(),
        variables: HashMap::new(),
        node: program.each.as_ref().map_or(anchor, |each| each.list),
    };
    let all_events = planner.step(Action::Load(Load::Events), &[], None);
    let (events, event) = planner.enter(all_events, Variable::EVENT);
    let filter = program
        .filter
        .map(|node| (planner.value_in(node, Some(events)), node));
    // With no `each`, the event itself is the only item. Its columns are then read only where the
    // condition of `where` holds.
    let (variable, all_items, conditions) = match &program.each {
        Some(each) => (
            Variable::EACH,
            planner.value_in(each.list, Some(events)),
            &*each.conditions,
        ),
        None => (
            Variable::EVENT,
            planner.step(Action::Apply(Operation::Tuple), &[event], Some(events)),
            &[][..],
        ),
    };
    let mut list = planner.step(Action::Numbered, &[all_items], Some(events));
    for &condition in program.filter.iter().chain(conditions) {
        let entries = planner.enter_numbered(list, variable);
        list = planner.filter(entries, condition);
    }
    let entries = planner.enter_numbered(list, variable);
    let answers = planner.step(Action::Answers, &[], Some(entries));
    planner.variables.insert(Variable::OUTPUTS, answers);
    let results: Vec<_> = values
        .iter()
        .map(|&node| planner.value_in(node, Some(entries)))
        .collect();

    let mut last_uses: Vec<_> = (0..planner.steps.len()).collect();
    for (id, step) in planner.steps.iter().enumerate() {
        step.operands
            .iter()
            .for_each(|&operand| last_uses[operand] = id);
    }
    for &kept in results
        .iter()
        .chain([&entries, &all_items])
        .chain(filter.iter().map(|(step, _)| step))
    {
        last_uses[kept] = StepId::MAX;
    }
    Plan {
        steps: planner.steps,
        last_uses,
        entries,
        all_items,
        filter,
        results,
        slice_len: FIRST_SLICE_LEN.into(),
    }
}

impl Planner<'_> {
    fn step(&mut self, action: Action, operands: &[StepId], frame: Frame) -> StepId {
        let key = (action.clone(), operands.to_vec(), frame);
        *self.known.entry(key).or_insert_with(|| {
            let (operands, node) = (operands.to_vec(), self.node);
            self.steps.push(Step {
                action,
                operands,
                frame,
                node,
            });
            self.steps.len() - 1
        })
    }

    /// A frame is made after the one around it, so of two that lie within one another the inner is
    /// the greater.
    fn innermost(&self, steps: impl IntoIterator<Item = StepId>) -> Frame {
        steps
            .into_iter()
            .filter_map(|step| self.steps[step].frame)
            .max()
    }

    /// The innermost frame of the variables that a node depends on, but for one.
    fn frame_around(&self, node: NodeId, own: Variable) -> Frame {
        let others = self.program[node]
            .variables
            .iter()
            .filter(|&&other| other != own);
        self.innermost(others.map(|other| self.variables[other]))
    }

    /// The value of a step for each row of a frame within its own.
    fn repeat(&mut self, step: StepId, frame: Frame) -> StepId {
        let Some(inner) = frame.filter(|_| frame != self.steps[step].frame) else {
            return step;
        };
        let outer = self.repeat(step, self.steps[inner].frame);
        self.step(Action::Repeat, &[outer, inner], frame)
    }

    /// A tuple is made a list before it is repeated, and not once for each repetition.
    fn repeat_list(&mut self, list: StepId, frame: Frame) -> StepId {
        let list = self.step(Action::AsList, &[list], self.steps[list].frame);
        self.repeat(list, frame)
    }

    /// Starts a loop over a list, whose item `variable` then stands for. Gives the loop and the item.
    fn enter(&mut self, list: StepId, variable: Variable) -> (StepId, StepId) {
        let turns = self.step(Action::Loop, &[list], self.steps[list].frame);
        let item = self.step(Action::Items, &[turns], Some(turns));
        self.variables.insert(variable, item);
        (turns, item)
    }

    fn enter_numbered(&mut self, list: StepId, variable: Variable) -> StepId {
        let (turns, pair) = self.enter(list, variable);
        let item = self.step(Action::Apply(Operation::Item(1)), &[pair], Some(turns));
        self.variables.insert(variable, item);
        turns
    }

    fn filter(&mut self, turns: StepId, condition: NodeId) -> StepId {
        let holds = self.value_in(condition, Some(turns));
        let outer = std::mem::replace(&mut self.node, condition);
        let list = self.step(Action::Filter, &[turns, holds], self.steps[turns].frame);
        self.node = outer;
        list
    }

    fn value_in(&mut self, node: NodeId, frame: Frame) -> StepId {
        let step = self.value(node);
        self.repeat(step, frame)
    }

    fn value(&mut self, id: NodeId) -> StepId {
        let node = &self.program[id];
        let key = (
            id,
            node.variables
                .iter()
                .map(|own| self.variables[own])
                .collect(),
        );
        if let Some(&step) = self.planned.get(&key) {
            return step;
        }
        let outer = std::mem::replace(&mut self.node, id);
        let step = match &node.operation {
            Operation::Variable(variable) => self.variables[variable],
            Operation::Comprehension(variable) => self.comprehension(id, *variable),
            Operation::Field(all) => {
                let mut operands = vec![self.value(node.operands[0])];
                operands.extend(all.iter().map(|(_, stored)| self.load(stored)));
                let collections = all.iter().map(|&(collection, _)| collection).collect();
                self.step(
                    Action::Field(collections),
                    &operands,
                    self.steps[operands[0]].frame,
                )
            }
            &Operation::Function(own @ (Function::Sin | Function::Cos)) => {
                let angle = self.value(node.operands[0]);
                let both = self.step(Action::SineAndCosine, &[angle], self.steps[angle].frame);
                self.apply(&Operation::Item((own == Function::Cos).into()), vec![both])
            }
            operation => {
                let operands: Vec<_> = node.operands.iter().map(|&own| self.value(own)).collect();
                self.apply(operation, operands)
            }
        };
        self.node = outer;
        self.planned.insert(key, step);
        step
    }

    fn apply(&mut self, operation: &Operation, mut operands: Vec<StepId>) -> StepId {
        let frame = self.innermost(operands.iter().copied());
        for (position, operand) in operands.iter_mut().enumerate() {
            *operand = match (&self.steps[*operand].action, operation, position) {
                (Action::Apply(Operation::Constant(own)), ..)
                    if *own != Constant::None && broadcasts(operation, position) =>
                {
                    continue;
                }
                (_, Operation::Index | Operation::Slice, 0) | (_, Operation::Zip, _) => {
                    self.repeat_list(*operand, frame)
                }
                _ => self.repeat(*operand, frame),
            };
        }
        self.step(Action::Apply(operation.clone()), &operands, frame)
    }

    fn comprehension(&mut self, id: NodeId, variable: Variable) -> StepId {
        let [list, value, ref conditions @ ..] = self.program[id].operands[..] else {
            unreachable!("a comprehension has a list and a value");
        };
        let frame = self.frame_around(id, variable);
        let grouped =
            (conditions.first()).and_then(|&first| self.group(list, first, variable, frame));
        let mut list = grouped.unwrap_or_else(|| {
            let list = self.value(list);
            self.repeat_list(list, frame)
        });
        for &condition in conditions {
            let (turns, _) = self.enter(list, variable);
            list = self.filter(turns, condition);
        }
        let (turns, _) = self.enter(list, variable);
        let value = self.value_in(value, Some(turns));
        self.step(Action::Collect, &[turns, value], frame)
    }

    /// If the condition needs `f(item) == g(outer)`, the items that may meet that. They are found by
    /// sorting the list once, and not by trying every pair.
    fn group(
        &mut self,
        list: NodeId,
        condition: NodeId,
        variable: Variable,
        frame: Frame,
    ) -> Option<StepId> {
        let (program, mut open) = (self.program, vec![condition]);
        while let Some(id) = open.pop() {
            let uses_item = |node: NodeId| program[node].variables.contains(&variable);
            match (&program[id].operation, &*program[id].operands) {
                (Operation::And, &[first, second]) => open.extend([second, first]),
                (Operation::Compare(Comparison::Equal), &[a, b])
                    if uses_item(a) != uses_item(b) =>
                {
                    let (key, wanted) = if uses_item(a) { (a, b) } else { (b, a) };
                    let around = self
                        .frame_around(list, variable)
                        .max(self.frame_around(key, variable));
                    if around < self.frame_around(wanted, variable) {
                        let list = self.value(list);
                        let list = self.repeat_list(list, around);
                        let (turns, _) = self.enter(list, variable);
                        let key = self.value_in(key, Some(turns));
                        let group = self.step(Action::Group, &[turns, key], around);
                        let operands = [self.repeat(group, frame), self.value_in(wanted, frame)];
                        return Some(self.step(Action::Matches, &operands, frame));
                    }
                }
                _ => {}
            }
            // An item that is passed over must not hide a fault of the conditions before this one.
            if program[id].operation != Operation::And && can_fail(program, id, &mut 100) {
                break;
            }
        }
        None
    }

    fn load(&mut self, stored: &Stored) -> StepId {
        let (load, operands) = match stored {
            Stored::Member(path, records) => (
                Load::Member(self.reads.holding(path), path.clone(), *records),
                vec![],
            ),
            Stored::Group(collection) => (Load::Group(*collection), vec![]),
            Stored::Gathered(collection, _) => {
                let leader = Stored::Member(vec![self.reads.leader(*collection).clone()], None);
                (Load::Gathered(*collection), vec![self.load(&leader)])
            }
            Stored::GatheredItems(collection, column) => {
                let Stored::Member(path, _) = &**column else {
                    unreachable!("only columns are gathered");
                };
                let names = [self.reads.leader(*collection).clone(), path[0].clone()];
                let records = self.load(&Stored::Gathered(*collection, String::new()));
                (Load::GatheredItems(names), vec![records, self.load(column)])
            }
            Stored::Positions(lists) => (Load::Positions, vec![self.load(lists)]),
            Stored::Output(position) => (Load::Output(*position), vec![]),
        };
        self.step(Action::Load(load), &operands, None)
    }
}

/// Whether a node might have a fault, as far as a look at `patience` nodes shows.
fn can_fail(program: &Program, id: NodeId, patience: &mut usize) -> bool {
    use Operation::{And, Compare, Field, FillNone, If, IsNone, Or};
    let is_safe = match program[id].operation {
        Operation::Function(own) => !matches!(
            own,
            Function::Negate | Function::Int | Function::Floor | Function::Ceil
        ),
        Operation::Arithmetic(own) => own.gives_float() || own == Arithmetic::BitAnd,
        Operation::Constant(_)
        | Operation::Variable(_)
        | Field(_)
        | Compare(_)
        | IsNone
        | FillNone
        | And
        | Or
        | If => true,
        _ => false,
    };
    *patience = patience.saturating_sub(1);
    !is_safe
        || *patience == 0
        || program[id]
            .operands
            .iter()
            .any(|&own| can_fail(program, own, patience))
}
