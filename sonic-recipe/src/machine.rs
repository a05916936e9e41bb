//! Runs a plan on a slice of events.

use std::ops::Range;
use std::rc::Rc;

use sonic_client::untyped::OutputBatch;
use sonic_schema::recipe::{CollectionId, Operation, Program};

use crate::arrow::{self, Events};
use crate::column::{Column, NO_ROW, Record, Row, Span, Values, are_in_place, map, row};
use crate::fault::{Fault, Faults, MAX_VALUES, MAX_WORK, Problem};
use crate::kernels::{self, Context, TooLarge};
use crate::lists::{Lists, concatenate};
use crate::outputs;
use crate::plan::{Action, Load, Plan, Step, StepId};

/// The most values that a step makes for several events. With more, they would not stay in the cache.
const SHARED_ROOM: usize = 1 << 19;

/// A column, and the rows of it that have failed.
#[derive(Clone)]
pub(crate) struct Computed<'a> {
    pub(crate) column: Column,
    pub(crate) faults: Faults<'a>,
}

/// The events that a plan is run on.
pub(crate) struct Slice<'a> {
    pub(crate) events: &'a Events,
    pub(crate) range: Range<usize>,
    /// The outputs, and which of their entries are those of these events.
    pub(crate) answers: Option<(&'a OutputBatch, Range<usize>)>,
}

impl Slice<'_> {
    pub(crate) fn context(&self, rows: usize) -> Context {
        Context {
            rows,
            room: if self.range.len() > 1 {
                SHARED_ROOM
            } else {
                MAX_VALUES
            },
            used: 0,
            problems: Vec::new(),
        }
    }
}

pub(crate) struct Machine<'a> {
    program: &'a Program,
    /// The value of each step, for as long as it is needed.
    values: Vec<Option<Computed<'a>>>,
    /// For each loop, how many items it has.
    frame_rows: Vec<usize>,
    /// What is wrong with events whatever is computed from them.
    pub(crate) damaged: Faults<'a>,
    /// The most values that one step has made, or gone through.
    pub(crate) largest: usize,
}

impl<'a> Machine<'a> {
    /// Fails if the events are too much work. If they are several, fewer may not be.
    pub(crate) fn run(
        program: &'a Program,
        plan: &Plan,
        slice: &Slice<'_>,
    ) -> Result<Self, Fault<'a>> {
        let mut machine = Self {
            program,
            values: Vec::with_capacity(plan.steps.len()),
            frame_rows: vec![0; plan.steps.len()],
            damaged: Faults::default(),
            largest: 0,
        };
        let mut work = 0;
        for (id, step) in plan.steps.iter().enumerate() {
            let fault = |problem| Fault {
                place: &program[step.node].place,
                problem,
            };
            let mut context =
                slice.context(step.frame.map_or(1, |frame| machine.frame_rows[frame]));
            work += step
                .operands
                .iter()
                .map(|&own| machine.get(own).column.size())
                .sum::<usize>();
            if work > MAX_WORK {
                return Err(fault(Problem::TooLong));
            }
            let computed = match machine.compute(step, slice, &mut context) {
                Ok(computed) => computed,
                Err(TooLarge) if slice.range.len() > 1 => return Err(fault(Problem::TooLarge)),
                // A condition may yet keep the value from being used.
                Err(TooLarge) => {
                    let mut computed = Computed::from(Column::null(context.rows));
                    (computed.faults)
                        .add((0..row(context.rows)).map(|row| (row, fault(Problem::TooLarge))));
                    computed
                }
            };
            work += context.used;
            machine.largest = machine.largest.max(context.used).max(context.rows);
            if let (Action::Loop, Values::List(_, items)) = (&step.action, &computed.column.values)
            {
                machine.frame_rows[id] = items.len();
            }
            machine.values.push(Some(computed));
            for &operand in step
                .operands
                .iter()
                .filter(|&&own| plan.last_uses[own] == id)
            {
                machine.values[operand] = None;
            }
        }
        Ok(machine)
    }

    pub(crate) fn get(&self, step: StepId) -> &Computed<'a> {
        self.values[step]
            .as_ref()
            .expect("a value is kept until its last use")
    }

    fn compute(
        &mut self,
        step: &Step,
        slice: &Slice<'_>,
        context: &mut Context,
    ) -> Result<Computed<'a>, TooLarge> {
        let place = &self.program[step.node].place;
        let operands: Vec<_> = step.operands.iter().map(|&own| self.get(own)).collect();
        let columns: Vec<_> = operands.iter().map(|own| &own.column).collect();
        let mut computed = match (&step.action, &*operands) {
            (Action::Apply(operation), _) => apply(operation, &operands, &columns, context)?,
            (Action::Load(load), _) => {
                let column = stored(load, &columns, slice, context);
                let problems = context.problems.drain(..);
                self.damaged
                    .add(problems.map(|(row, problem)| (row, Fault { place, problem })));
                column.into()
            }
            (Action::Field(collections), [record, ..]) => {
                record.made_into(field(collections, &columns, context)?)
            }
            (Action::SineAndCosine, [angle]) => {
                angle.made_into(kernels::sine_and_cosine(&angle.column.floats()))
            }
            (Action::AsList, [list]) => list.made_into(Lists::of(&list.column).into()),
            (Action::Loop, [list]) => list.made_into(packed(&list.column, context)?.into()),
            (Action::Numbered, [list]) => {
                let lists = packed(&list.column, context)?;
                let pairs =
                    Values::Tuple(lists.items.len(), [positions(&lists), lists.items].into());
                list.made_into(Column::list(lists.spans, pairs.into()))
            }
            (Action::Items, [turns]) => Lists::of(&turns.column).items.into(),
            (Action::Repeat, [value, turns]) => repeat(value, &Lists::of(&turns.column), context)?,
            (Action::Collect, [turns, value]) => gather(turns, value, |lists| {
                Column::list(lists.spans.clone(), value.column.clone())
            }),
            (Action::Filter, [turns, condition]) => gather(turns, condition, |lists| {
                filter(lists, &condition.column, context)
            }),
            (Action::Group, [turns, key]) => turns.made_into(kernels::group(
                &Lists::of(&turns.column),
                &key.or_null_where_failed(),
            )),
            (Action::Matches, [group, key]) => {
                group.made_into(kernels::matches(&group.column, &key.or_null_where_failed()))
            }
            (Action::Answers, _) => Column::records(CollectionId::OUTPUTS, context.rows).into(),
            _ => unreachable!("the planner gives each action its operands"),
        };
        let problems = context.problems.drain(..);
        (computed.faults).add(problems.map(|(row, problem)| (row, Fault { place, problem })));
        Ok(computed)
    }
}

impl From<Column> for Computed<'_> {
    fn from(column: Column) -> Self {
        let faults = Faults::default();
        Self { column, faults }
    }
}

impl Computed<'_> {
    /// A column that was made from this one, and so is None or has failed where this one has.
    fn made_into(&self, column: Column) -> Self {
        Self {
            column: column.or_null(self.column.nulls.as_ref()),
            faults: self.faults.clone(),
        }
    }

    fn or_null_where_failed(&self) -> Column {
        let has_failed = |_| {
            (0..row(self.column.len()))
                .map(|row| self.faults.at(row).is_some())
                .collect()
        };
        self.column
            .clone()
            .or_null(self.faults.iter().next().map(has_failed).as_ref())
    }

    /// Whether a row is this boolean, and not None.
    fn is(&self, wanted: bool, row: Row) -> bool {
        let is_it = matches!(&self.column.values, Values::Bool(all) if all[row as usize] == wanted);
        is_it && !self.column.is_null(row as usize)
    }
}

fn apply<'a>(
    operation: &Operation,
    operands: &[&Computed<'a>],
    columns: &[&Column],
    context: &mut Context,
) -> Result<Computed<'a>, TooLarge> {
    let mut strict = columns
        .iter()
        .enumerate()
        .filter(|&(own, _)| kernels::is_strict(operation, own));
    // The type of what is made from nothing but None is not known, and must not be guessed.
    let mut column = if strict
        .clone()
        .any(|(_, own)| matches!(own.values, Values::Null(_)))
    {
        Column::null(context.rows)
    } else {
        kernels::apply(operation, columns, context)?
    };
    (context.problems).retain(|&(row, _)| {
        !strict
            .clone()
            .any(|(_, own)| own.nulls.is_some() && own.is_null(row as usize))
    });
    for (_, operand) in &mut strict {
        column = column.or_null(operand.nulls.as_ref());
    }
    let mut faults = Faults::default();
    for (position, operand) in operands.iter().enumerate() {
        let counts = |row| match (operation, position) {
            (Operation::If, 1 | 2) => operands[0].is(position == 1, row),
            (Operation::And, 1) => !operands[0].is(false, row),
            (Operation::Or, 1) => !operands[0].is(true, row),
            _ => true,
        };
        faults.inherit(&operand.faults, |row| counts(row).then_some(row));
    }
    Ok(Computed { column, faults })
}

fn packed(list: &Column, context: &mut Context) -> Result<Lists, TooLarge> {
    let lists = Lists::of(list);
    context.reserve(lists.total(), &lists.items)?;
    Ok(lists.packed())
}

/// Where each item of packed lists is in its list.
fn positions(lists: &Lists) -> Column {
    Values::of_integers(&lists.for_items(|_, _, position| position)).into()
}

fn field(
    collections: &[CollectionId],
    columns: &[&Column],
    context: &mut Context,
) -> Result<Column, TooLarge> {
    let records = columns[0].as_records();
    let rows = records.iter().map(|record| record.row);
    if let [_, only] = columns {
        context.reserve(records.len(), only)?;
        return Ok(if are_in_place(rows.clone(), only.len()) {
            only.read()
        } else {
            only.take(&rows.collect::<Vec<_>>()).read()
        });
    }
    let stored = map(&columns[1..], |own| own.read());
    let (spans, all) = (
        Span::all(stored.iter().map(Column::len)),
        concatenate(&stored),
    );
    context.reserve(records.len(), &all)?;
    let find = |record: &Record| match collections.iter().position(|&own| own == record.collection)
    {
        Some(own) if (record.row as usize) < spans[own].len() => spans[own].start + record.row,
        _ => NO_ROW,
    };
    Ok(all.take(&map(&records, find)))
}

fn repeat<'a>(
    value: &Computed<'a>,
    lists: &Lists,
    context: &mut Context,
) -> Result<Computed<'a>, TooLarge> {
    context.reserve(context.rows, &value.column)?;
    let mut repeated = Computed::from(value.column.take(&lists.owners()));
    let spread = |(owner, fault): (Row, &Fault<'a>)| {
        let items = lists.spans[owner as usize].rows();
        items.zip(std::iter::repeat(fault.clone()))
    };
    repeated.faults.add(value.faults.iter().flat_map(spread));
    Ok(repeated)
}

/// What `make` makes of a loop's lists, each of which fails if one of its items has `inner` failed.
fn gather<'a>(
    turns: &Computed<'a>,
    inner: &Computed<'a>,
    make: impl FnOnce(&Lists) -> Column,
) -> Computed<'a> {
    let lists = Lists::of(&turns.column);
    let mut gathered = turns.made_into(make(&lists));
    gathered
        .faults
        .inherit(&inner.faults, |item| Some(lists.owner(item)));
    gathered
}

fn filter(lists: &Lists, condition: &Column, context: &mut Context) -> Column {
    let with_nulls = Lists {
        spans: Rc::clone(&lists.spans),
        items: condition.clone(),
    }
    .with_nulls();
    let open = with_nulls.iter().flat_map(|all| all.iter().zip(0..));
    let open = open.filter_map(|(is_open, list)| is_open.then_some((list, Problem::NoCondition)));
    context.problems.extend(open);
    lists.filtered(&condition.bools()).into()
}

/// Loads values. Its problems are in the rows of events.
fn stored(load: &Load, operands: &[&Column], slice: &Slice<'_>, context: &mut Context) -> Column {
    let (Range { start, end }, events) = (&slice.range, slice.events);
    match load {
        Load::Events => Column::list(
            Span::all([end - start].into_iter()),
            Column::records(CollectionId::EVENTS, end - start),
        ),
        Load::Group(collection) => Column::records(*collection, end - start),
        Load::Member(read, path, records) => {
            let column = events.arrays[*read].slice(*start, end - start);
            let array =
                (path[1..].iter()).try_fold(column, |array, name| arrow::member(&array, name));
            array.map_or_else(|| Column::null(0), |array| arrow::column(&array, *records))
        }
        Load::Gathered(collection) => {
            let lists = Lists::of(operands[0]);
            let spans = Span::all(lists.spans.iter().map(|span| span.len()));
            Column::list(spans, Column::records(*collection, lists.total()))
                .or_null(operands[0].nulls.as_ref())
        }
        Load::GatheredItems(names) => gathered_items(names, operands[0], operands[1], context),
        Load::Positions => {
            let mut lists = Lists::of(operands[0]);
            while matches!(lists.items.values, Values::List(..)) {
                lists = Lists::of(&lists.items);
            }
            positions(&lists)
        }
        Load::Output(position) => match &slice.answers {
            Some((batch, entries)) => outputs::read(batch, *position, entries.clone()),
            None => Column::null(0),
        },
    }
}

/// An item of a column for each record that it is gathered into. A list that is None has only None.
fn gathered_items(
    names: &[String; 2],
    records: &Column,
    column: &Column,
    context: &mut Context,
) -> Column {
    let (wanted, given) = (Lists::of(records), Lists::of(column));
    if wanted.spans == given.spans {
        return given.items;
    }
    let mut rows = Vec::new();
    for (event, (wanted, given)) in wanted.spans.iter().zip(&*given.spans).enumerate() {
        if wanted.len() != given.len() && !column.is_null(event) {
            let lengths = [
                (names[0].clone(), wanted.len()),
                (names[1].clone(), given.len()),
            ];
            context
                .problems
                .push((row(event), Problem::Ragged(Rc::new(lengths))));
        }
        rows.extend(
            given
                .rows()
                .chain(std::iter::repeat(NO_ROW))
                .take(wanted.len()),
        );
    }
    given.items.take(&rows)
}
