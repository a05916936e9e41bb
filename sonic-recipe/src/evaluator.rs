//! A recipe that is ready to run on the events of one schema.

use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::StructArray;
use arrow_array::cast::AsArray;
use arrow_schema::Field;
use arrow_select::concat::concat;
use sonic_client::preprocess::Features;
use sonic_client::untyped::{InputBatch, OutputBatch};
use sonic_schema::recipe::{Input, Inputs, Kind, NodeId, Program, Recipe};
use sonic_schema::{Diagnostics, Model, Place};
use sonic_text::quoted;

use crate::answer::{Answer, Format};
use crate::arrays::array;
use crate::arrow::Events;
use crate::column::{Column, NO_ROW, Span, Values, map, row};
use crate::fault::{BadEvent, Fault, Faults, Problem};
use crate::features::features;
use crate::kernels::{Context, TooLarge};
use crate::lists::Lists;
use crate::machine::{Machine, Slice};
use crate::plan::Plan;
use crate::planner::plan;
use crate::reads::Reads;
use crate::tensors::{Flat, Slot};

/// About how many values the largest step of a slice makes. With fewer, starting each step costs
/// more than its work, and with more the steps leave the cache.
const SLICE_VALUES: usize = 1 << 16;

/// A recipe that has been checked against a model and a file's columns.
///
/// What it makes of an event never depends on the events beside it.
pub struct Evaluator {
    program: Program,
    reads: Reads,
    /// Each input or feature that is given, as messages call it.
    titles: Vec<String>,
    features: Option<Features>,
    formats: Vec<Format>,
    for_inputs: Plan,
    for_results: Plan,
    for_blanks: Plan,
}

/// What a plan has given for a slice of events.
struct Outcome<'a> {
    /// The entries of each event.
    entries: Lists,
    /// How many items the list of `each` has in each event.
    all_items: Lists,
    /// The plan's values, for each entry.
    columns: Vec<Column>,
    /// In the rows of events.
    faults: Faults<'a>,
    /// The most values that one step has made.
    largest: usize,
}

impl Outcome<'_> {
    /// With `each`, where each entry's item is in its event's list.
    fn positions(&self) -> Rc<[i128]> {
        match &self.entries.items.values {
            Values::Tuple(_, pairs) => pairs[0].integers(),
            _ => [].into(),
        }
    }

    /// The values for each event: its entry's, or with `each` a list with one for each item.
    fn by_event(&self, has_each: bool) -> Vec<Column> {
        if !has_each {
            let only = |entries: &Span| entries.rows().next().unwrap_or(NO_ROW);
            let rows = map(&self.entries.spans, only);
            return self.columns.iter().map(|own| own.take(&rows)).collect();
        }
        let lists = Span::all(self.all_items.spans.iter().map(|own| own.len()));
        let mut rows = vec![NO_ROW; self.all_items.total()];
        let places = self
            .entries
            .for_items(|event, _, _| lists[event as usize].start);
        for ((first, &position), entry) in places.into_iter().zip(&*self.positions()).zip(0..) {
            rows[first as usize + usize::try_from(position).expect("a place in a list")] = entry;
        }
        let in_lists = |own: &Column| Column::list(Rc::clone(&lists), own.take(&rows));
        self.columns.iter().map(in_lists).collect()
    }
}

impl Evaluator {
    /// Checks a recipe, and plans its steps.
    ///
    /// # Errors
    ///
    /// Every mistake that can be seen without an event.
    pub fn new(
        recipe: &Recipe,
        model: &Model,
        columns: &[(String, Kind)],
    ) -> Result<Self, Diagnostics> {
        let program = recipe.check(model, Some(columns))?;
        let preprocess = model.preprocess.as_ref().filter(|_| recipe.has_features());
        let titles = match (&program.inputs, preprocess) {
            (Inputs::Tensors(all), _) => {
                let given = model
                    .inputs
                    .iter()
                    .zip(all)
                    .filter(|(_, input)| input.is_some());
                given
                    .map(|(own, _)| format!("input {}", quoted(&own.name)))
                    .collect()
            }
            (_, preprocess) => {
                let all = preprocess.iter().flat_map(|own| &own.features);
                all.map(|own| format!("feature {}", quoted(&own.name)))
                    .collect()
            }
        };
        let inputs: Vec<_> = given(&program).map(|input| input.value).collect();
        let results: Vec<_> = program.results.iter().map(|result| result.value).collect();
        let each = program
            .each
            .iter()
            .flat_map(|each| each.conditions.iter().chain([&each.list]));
        let roots = inputs
            .iter()
            .chain(&results)
            .chain(&program.filter)
            .chain(each);
        let reads = Reads::of(&program, roots.copied().collect(), columns);
        let plan = |values: &[NodeId]| plan(&program, &reads, values, results[0]);
        Ok(Self {
            for_inputs: plan(&inputs),
            for_results: plan(&results),
            for_blanks: plan(&[]),
            formats: program.results.iter().map(Format::of).collect(),
            features: preprocess.map(features),
            titles,
            reads,
            program,
        })
    }

    /// Gives the results these names in each [`Answer`].
    pub fn rename_results(&mut self, names: &[&'static str]) {
        for (format, name) in self.formats.iter_mut().zip(names) {
            format.name = name;
        }
    }

    /// The checked recipe.
    #[must_use]
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// All that is read of a file: the way to each column, and on to a member if it holds records.
    #[must_use]
    pub fn reads(&self) -> &[Vec<String>] {
        &self.reads.paths
    }

    /// Appends the entries of all events to `batch`. It tells how many each event has, or why it is
    /// a bad one and has none.
    pub fn fill(&self, events: &Events, batch: &mut InputBatch) -> Vec<Result<usize, BadEvent>> {
        in_slices(&self.for_inputs, 0..events.len, |range, counts| {
            let slice = Slice {
                events,
                range,
                answers: None,
            };
            let mut outcome = self.run(&self.for_inputs, &slice)?;
            match &self.features {
                Some(features) => self.push_features(features, &mut outcome, &slice, batch, counts),
                None => self.push_tensors(&mut outcome, &slice, batch, counts),
            }?;
            Ok(outcome.largest)
        })
    }

    /// Makes something of the results of each of these events. All were [filled](Self::fill) with no
    /// fault. `first_entry` tells where an event's entries start in `outputs`, and the next one's too.
    pub fn results<T>(
        &self,
        events: &Events,
        range: Range<usize>,
        outputs: &OutputBatch,
        first_entry: impl Fn(usize) -> usize,
        make: impl Fn(&Answer<'_>) -> T,
    ) -> Vec<Result<T, BadEvent>> {
        in_slices(&self.for_results, range, |range, results| {
            let outcome = self.run_on_outputs(events, range, outputs, &first_entry)?;
            let positions = outcome.positions();
            for (event, (&entries, items)) in outcome
                .entries
                .spans
                .iter()
                .zip(&*outcome.all_items.spans)
                .enumerate()
            {
                let answer = self.answer(&outcome.columns, entries, items.len(), &positions);
                results.push(
                    outcome
                        .faults
                        .at(row(event))
                        .map_or_else(|| Ok(make(&answer)), |fault| Err(fault.into())),
                );
            }
            Ok(outcome.largest)
        })
    }

    /// The [`results`](Self::results) of all the events, with a member for each. `None` if an event
    /// is a bad one, or a result has text or a number that is not finite or is past `i64`.
    pub fn result_columns(
        &self,
        events: &Events,
        outputs: &OutputBatch,
        first_entry: impl Fn(usize) -> usize,
    ) -> Option<StructArray> {
        let has_each = self.program.each.is_some();
        let member = |(format, column): (&Format, Column)| {
            let in_list = Kind::List(format.kind.clone().into(), None);
            let kind = if has_each { &in_list } else { &format.kind };
            let array = array(&column, kind, format.is_single)?;
            let field = Field::new(format.name, array.data_type().clone(), true);
            Some((field.into(), array))
        };
        let slices = in_slices(&self.for_results, 0..events.len, |range, slices| {
            let outcome = self.run_on_outputs(events, range, outputs, &first_entry)?;
            let members = outcome.faults.is_empty().then(|| {
                let columns = self.formats.iter().zip(outcome.by_event(has_each));
                columns.map(member).collect::<Option<Vec<_>>>()
            });
            slices.push(Ok(members.flatten().map(StructArray::from)));
            Ok(outcome.largest)
        });
        let slices = slices
            .iter()
            .map(|own| Some(own.as_ref().ok()?.as_ref()? as _));
        let all = concat(&slices.collect::<Option<Vec<_>>>()?).ok()?;
        Some(all.as_struct().clone())
    }

    fn run_on_outputs(
        &self,
        events: &Events,
        range: Range<usize>,
        outputs: &OutputBatch,
        first_entry: impl Fn(usize) -> usize,
    ) -> Result<Outcome<'_>, Fault<'_>> {
        let answers = Some((outputs, first_entry(range.start)..first_entry(range.end)));
        let slice = Slice {
            events,
            range,
            answers,
        };
        self.run(&self.for_results, &slice)
    }

    /// The results of an event that has none: None, or with `each` as many as its list has items.
    #[must_use]
    pub fn blank(&self, events: &Events, event: usize) -> Answer<'_> {
        let (range, answers) = (event..event + 1, None);
        let outcome = self.run(
            &self.for_blanks,
            &Slice {
                events,
                range,
                answers,
            },
        );
        let items = outcome.map_or(0, |outcome| outcome.all_items.total());
        self.answer(&[], Span::default(), items, &[])
    }

    /// Makes something of made-up results, which show the type of each.
    pub fn example<T>(&self, make: impl FnOnce(&Answer<'_>) -> T) -> T {
        let columns: Vec<_> = self.formats.iter().map(Format::example).collect();
        make(&self.answer(&columns, Span { start: 0, end: 1 }, 1, &[0]))
    }

    fn answer<'a>(
        &'a self,
        columns: &'a [Column],
        entries: Span,
        items: usize,
        positions: &'a [i128],
    ) -> Answer<'a> {
        Answer {
            formats: &self.formats,
            columns,
            entries,
            items: self.program.each.is_some().then_some((items, positions)),
        }
    }

    fn run<'a>(&'a self, plan: &Plan, slice: &Slice<'_>) -> Result<Outcome<'a>, Fault<'a>> {
        let machine = Machine::run(&self.program, plan, slice)?;
        let (mut faults, entries) = (machine.damaged.clone(), machine.get(plan.entries));
        if let Some((step, node)) = plan.filter {
            let (condition, place) = (machine.get(step), &self.program[node].place);
            faults.inherit(&condition.faults, Some);
            let open = (0..slice.range.len()).filter(|&event| condition.column.is_null(event));
            faults.add(open.map(|event| {
                (
                    row(event),
                    Fault {
                        place,
                        problem: Problem::NoCondition,
                    },
                )
            }));
        }
        faults.inherit(&entries.faults, Some);
        let entries = Lists::of(&entries.column);
        for &step in &plan.results {
            faults.inherit(&machine.get(step).faults, |entry| {
                Some(entries.owner(entry))
            });
        }
        Ok(Outcome {
            all_items: Lists::of(&machine.get(plan.all_items).column),
            columns: plan
                .results
                .iter()
                .map(|&step| machine.get(step).column.clone())
                .collect(),
            entries,
            faults,
            largest: machine.largest,
        })
    }

    /// Takes each input or feature apart, and gives what `finish` makes of it.
    fn flatten<'a, T>(
        &'a self,
        outcome: &mut Outcome<'a>,
        slice: &Slice<'_>,
        dims: impl Fn(usize) -> &'static [i64],
        finish: impl Fn(usize, Flat, &mut Context) -> T,
    ) -> Result<Vec<T>, Fault<'a>> {
        let mut all = Vec::new();
        for (position, (input, column)) in given(&self.program).zip(&outcome.columns).enumerate() {
            let (place, mut context): (&Place, _) = (&input.place, slice.context(column.len()));
            let slot = Slot {
                title: &self.titles[position],
                dims: dims(position),
                padded_to: input.padded_to,
            };
            let too_large = |TooLarge| Fault {
                place,
                problem: Problem::TooLarge,
            };
            let flat = Flat::new(column, &slot, &mut context).map_err(too_large)?;
            outcome.largest = outcome.largest.max(flat.len());
            all.push(finish(position, flat, &mut context));
            let blame = |(entry, problem): (_, Problem)| {
                let place = self.program.place_within(input, problem.indices());
                (outcome.entries.owner(entry), Fault { place, problem })
            };
            outcome.faults.add(context.problems.into_iter().map(blame));
        }
        Ok(all)
    }

    fn push_tensors<'a>(
        &'a self,
        outcome: &mut Outcome<'a>,
        slice: &Slice<'_>,
        batch: &mut InputBatch,
        counts: &mut Vec<Result<usize, BadEvent>>,
    ) -> Result<(), Fault<'a>> {
        let Inputs::Tensors(inputs) = &self.program.inputs else {
            unreachable!("a recipe with no features has tensors");
        };
        let specs = batch.read().columns().iter().zip(inputs);
        let specs: Vec<_> = specs
            .filter_map(|(column, input)| input.as_ref().map(|_| column.spec))
            .collect();
        let finish = |position: usize, flat: Flat, context: &mut Context| {
            flat.into_writer(
                specs[position].datatype,
                &self.titles[position],
                self.program.allow_nan,
                context,
            )
        };
        let writers = self.flatten(outcome, slice, |position| specs[position].dims, finish)?;
        let whole: Option<Vec<_>> = writers.iter().map(|own| own.all.as_deref()).collect();
        if let Some(whole) = whole.filter(|_| outcome.faults.is_empty()) {
            let (mut cursor, mut whole) = (batch.push_stack(outcome.entries.total()), whole.iter());
            for input in inputs {
                match input.as_ref().and_then(|_| whole.next()) {
                    Some(write) => write(&mut cursor).expect("a wrong shape is a fault"),
                    None => cursor.skip(),
                }
            }
            counts.extend(outcome.entries.spans.iter().map(|own| Ok(own.len())));
            return Ok(());
        }
        push_each(outcome, batch, counts, |batch, entries| {
            for entry in entries.range() {
                let (mut cursor, mut writers) = (batch.push(), writers.iter());
                for input in inputs {
                    match input.as_ref().and_then(|_| writers.next()) {
                        Some(writer) => (writer.entry)(entry, &mut cursor)?,
                        None => cursor.skip(),
                    }
                }
            }
            Ok(())
        });
        Ok(())
    }

    fn push_features<'a>(
        &'a self,
        features: &Features,
        outcome: &mut Outcome<'a>,
        slice: &Slice<'_>,
        batch: &mut InputBatch,
        counts: &mut Vec<Result<usize, BadEvent>>,
    ) -> Result<(), Fault<'a>> {
        let all = self.flatten(outcome, slice, |_| &[-1], |_, flat, _| flat.into_feature())?;
        push_each(outcome, batch, counts, |batch, entries| {
            features.extend(batch, entries.len(), &|entry, feature| {
                let (values, spans) = &all[feature];
                &values[spans[entries.start as usize + entry].range()]
            })
        });
        Ok(())
    }
}

/// The inputs or features that the recipe gives.
fn given(program: &Program) -> impl Iterator<Item = &Input> {
    let (tensors, features) = match &program.inputs {
        Inputs::Tensors(tensors) => (&**tensors, &[][..]),
        Inputs::Features(features) => (&[][..], &**features),
    };
    tensors.iter().flatten().chain(features)
}

/// Has `push` append the entries of each event that has no fault, and counts them.
fn push_each(
    outcome: &Outcome<'_>,
    batch: &mut InputBatch,
    counts: &mut Vec<Result<usize, BadEvent>>,
    push: impl Fn(&mut InputBatch, Span) -> sonic_client::Result<()>,
) {
    for (&entries, event) in outcome.entries.spans.iter().zip(0..) {
        let before = batch.len();
        counts.push(match outcome.faults.at(event) {
            Some(fault) => Err(fault.into()),
            None => push(batch, entries)
                .map(|()| entries.len())
                .map_err(|error| {
                    batch.truncate(before);
                    BadEvent::new(&error)
                }),
        });
    }
}

/// Has `work` add an outcome for each event of one slice after another, and tell how large its
/// largest step was. If it fails for several events it must have done nothing, and is given fewer.
fn in_slices<'a, T>(
    plan: &Plan,
    Range { mut start, end }: Range<usize>,
    mut work: impl FnMut(Range<usize>, &mut Vec<Result<T, BadEvent>>) -> Result<usize, Fault<'a>>,
) -> Vec<Result<T, BadEvent>> {
    let (mut all, mut most) = (
        Vec::with_capacity(end - start),
        plan.slice_len.load(Relaxed),
    );
    while start < end {
        let len = most.min(end - start);
        match work(start..start + len, &mut all) {
            Err(_) if len > 1 => {
                most = len / 2;
                continue;
            }
            Err(fault) => all.push(Err((&fault).into())),
            // It grows slowly, so that little is tried in vain where all events are large.
            Ok(largest) => {
                most = (SLICE_VALUES * len / largest.max(1)).clamp(1, most + most / 4 + 1);
            }
        }
        start += len;
    }
    plan.slice_len.store(most, Relaxed);
    all
}
