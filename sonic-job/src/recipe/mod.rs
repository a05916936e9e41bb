//! A recipe as a job's mapping. `sonic-recipe` evaluates it, on arrays that are made here.

mod dotted;
mod embedded;
mod fitter;
mod guess;
mod kinds;
mod names;
mod parameters;
mod text;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::StructArray;
use sonic_client::untyped::{InputBatch, Model, OutputBatch};
use sonic_client::{Error, Result};
use sonic_schema::recipe::Recipe;
use sonic_text::quoted;

pub use self::embedded::{EmbeddedRecipe, RecipeEvent, RecipeResults, RecipeState, RecipeTexts};
use self::fitter::{Fitted, Fitter};
use self::text::{Members, Start};
use crate::event::{Field, Seed};
use crate::product::{Datum, Member};
use crate::read::Decoded;
use crate::settings::JobSettings;
use crate::stage::{Mapping, Run};

/// Why what a reader has kept of a file is of the type that is expected.
const OWN_FITS: &str = "a file is fitted by the mapping that reads it";

#[derive(Clone)]
pub(crate) struct ByRecipe(Arc<Fitter>);

/// Consecutive events of a task that have the same types.
pub(crate) struct Part {
    /// The places of the events in their task.
    places: Range<usize>,
    /// The events, or why the only one is bad.
    events: Result<(Arc<Fitted>, sonic_recipe::Events), String>,
}

impl ByRecipe {
    /// The settings give the parameters' values, and other names for columns. The recipe's own
    /// mistakes are not yet reported, so that they can be shown with those that a file reveals.
    pub(crate) fn new(
        recipe: Recipe,
        model: sonic_schema::Model,
        settings: &JobSettings,
    ) -> Result<Self> {
        let recipe = parameters::set(recipe, settings.file.producer())?;
        Ok(Self(Arc::new(Fitter::new(
            recipe,
            model,
            &settings.columns,
        )?)))
    }

    /// The columns that are read of the latest file and the results, each with its type.
    pub(crate) fn describe(&self) -> String {
        self.0
            .typical()
            .map(|own| own.describe())
            .unwrap_or_default()
    }
}

impl Mapping for ByRecipe {
    type Event = Vec<Member>;
    type Events = Vec<Part>;
    /// Whether each event has been filled.
    type State = Vec<bool>;

    fn fields(&self) -> Field {
        Field::chosen_by(Arc::clone(&self.0) as _)
    }

    fn check(&self) -> Result<()> {
        self.0
            .require_sound()
            .map_err(|why| Error::settings(why.to_string()))
    }

    fn connected_to(&self, model: &Model) -> Result<Self> {
        let asked = || model.tensors_in_use().skip(model.signature().inputs.len());
        let mut used = self.0.outputs();
        match used.find(|name| asked().all(|own| own != *name)) {
            None => Ok(self.clone()),
            Some(name) => Err(Error::settings(format!(
                "the setting `outputs` leaves out {}, which a result of the recipe uses",
                quoted(name)
            ))),
        }
    }

    fn seed(&self) -> impl Seed<Self::Event> {
        Members(&self.0.names)
    }

    fn gather(&self, decoded: Decoded<Self::Event>) -> Vec<Part> {
        match decoded {
            Decoded::Each(events, start) => {
                let unknown = Start::default();
                let start = start
                    .as_ref()
                    .map(|own| own.downcast_ref().expect(OWN_FITS));
                start.unwrap_or(&unknown).parts(events, &self.0)
            }
            Decoded::Rows(table, rows) => {
                let fitted = table.fit.clone().and_then(|own| own.downcast().ok());
                let fitted: Arc<Fitted> = fitted.expect(OWN_FITS);
                let array = |path: &Vec<_>| Some(table.array(path)?.slice(rows.start, rows.len()));
                let arrays = fitted.reads.iter().map(array).collect::<Option<_>>();
                let events = sonic_recipe::Events {
                    arrays: arrays.expect("a table has all that was chosen"),
                    len: rows.len(),
                };
                vec![Part {
                    places: 0..rows.len(),
                    events: Ok((fitted, events)),
                }]
            }
        }
    }

    fn fill(&self, parts: &Vec<Part>, inputs: &mut InputBatch) -> (Vec<bool>, Vec<Result<usize>>) {
        let mut counts = Vec::new();
        for part in parts {
            match &part.events {
                Ok((fitted, events)) => {
                    let own = fitted.evaluator.fill(events, inputs).into_iter();
                    counts.extend(own.map(|count| count.map_err(Error::event)));
                }
                Err(reason) => counts.push(Err(Error::event(reason.clone()))),
            }
        }
        (counts.iter().map(Result::is_ok).collect(), counts)
    }

    fn results(
        &self,
        parts: &Vec<Part>,
        are_filled: &Vec<bool>,
        run: Run<'_>,
        outputs: &OutputBatch,
    ) -> Vec<Result<Option<Datum>>> {
        let (Range { mut start, end }, mut products) = (run.events(), Vec::new());
        products.reserve(end - start);
        while start < end {
            let part = part_with(parts, start);
            let (Ok((fitted, events)), true) = (&part.events, are_filled[start]) else {
                products.push(Ok(None));
                start += 1;
                continue;
            };
            let rest = &are_filled[start..end.min(part.places.end)];
            let len = rest.iter().take_while(|&&is_filled| is_filled).count();
            let first = start - part.places.start;
            let made = fitted.evaluator.results(
                events,
                first..first + len,
                outputs,
                |event| run.first_entry(part.places.start + event),
                |answer| Datum::of(answer),
            );
            let product = |own: Result<Result<_, _>, _>| {
                own.map_err(Error::event)?.map(Some).map_err(Error::event)
            };
            products.extend(made.into_iter().map(product));
            start += len;
        }
        products
    }

    fn columns(
        &self,
        parts: &Vec<Part>,
        run: Run<'_>,
        outputs: &OutputBatch,
    ) -> Option<StructArray> {
        let [only] = &parts[..] else { return None };
        let (fitted, events) = only.events.as_ref().ok()?;
        (fitted.evaluator).result_columns(events, outputs, |event| run.first_entry(event))
    }

    fn blank(&self, parts: &Vec<Part>, event: usize) -> Option<Datum> {
        let part = part_with(parts, event);
        let (fitted, events) = part.events.as_ref().ok()?;
        fitted.evaluator.program().each.as_ref()?;
        let answer = fitted.evaluator.blank(events, event - part.places.start);
        Datum::of(&answer).ok()
    }

    fn examples(&self) -> Vec<Datum> {
        let example = |own: Arc<Fitted>| own.evaluator.example(|all| Datum::of(all)).ok();
        self.0.typical().and_then(example).into_iter().collect()
    }
}

fn part_with(parts: &[Part], event: usize) -> &Part {
    &parts[parts.partition_point(|part| part.places.end <= event)]
}
