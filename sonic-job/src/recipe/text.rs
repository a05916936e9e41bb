//! Events of JSON and CSV, which have no schema.
//!
//! The start of the file gives one, which each event widens for itself alone. So what an event
//! gives does not depend on which others are in its task.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use sonic_client::with_sources;
use sonic_schema::recipe::Kind;
use sonic_text::quoted;

use super::Part;
use super::fitter::{Columns, Fitted, Fitter, Mistakes};
use super::kinds::{self, Conflict, MOST_MEMBERS};
use super::names::Names;
use crate::event::{Result, TextStart};
use crate::json;
use crate::product::{Datum, Member};

/// How much of a file gives its types.
const SURVEYED_BYTES: usize = 1 << 20;

/// How far the survey goes on while the recipe does not fit, since a key may be a rare one.
const MOST_SURVEYED_BYTES: usize = 16 << 20;

/// The most types that compete for one column.
const MOST_RIVALS: usize = 8;

/// Reads the members of an event that the recipe may use.
#[derive(Clone, Copy)]
pub(super) struct Members<'a>(pub(super) &'a Names);

impl<'de> DeserializeSeed<'de> for Members<'_> {
    type Value = Vec<Member>;

    fn deserialize<D: Deserializer<'de>>(self, event: D) -> Result<Self::Value, D::Error> {
        event.deserialize_struct("Event", &[], self)
    }
}

impl<'de> Visitor<'de> for Members<'_> {
    type Value = Vec<Member>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut event: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some(name) = event.next_key::<String>()? {
            if self.0.may_use(&name) {
                members.push((name.into(), event.next_value()?));
            } else {
                event.next_value::<IgnoredAny>()?;
            }
        }
        Ok(members)
    }
}

/// The types that the first events show. Where they disagree, most votes win.
#[derive(Default)]
struct Survey {
    /// Each column, with each of its types and how many events have that.
    columns: Vec<(String, Vec<(Kind, usize)>)>,
    positions: HashMap<String, usize>,
}

impl Survey {
    fn rivals(&mut self, name: &str) -> Option<&mut Vec<(Kind, usize)>> {
        if !self.positions.contains_key(name) && self.columns.len() < MOST_MEMBERS {
            self.positions.insert(name.to_owned(), self.columns.len());
            self.columns.push((name.to_owned(), Vec::new()));
        }
        Some(&mut self.columns[*self.positions.get(name)?].1)
    }

    fn include(&mut self, name: &str, value: &Datum) {
        let Some(rivals) = self.rivals(name).filter(|_| !value.is_null()) else {
            return;
        };
        let widened = |mut kind: Kind| {
            let mut conflicts = Vec::new();
            kinds::widen(&mut kind, value, &mut conflicts);
            (kind, conflicts.is_empty())
        };
        let own = widened(Kind::Unknown).0;
        // An empty list is no witness for any type of items.
        let vote = usize::from(*own.innermost() != Kind::Unknown);
        for (kind, votes) in rivals.iter_mut() {
            if let (wider, true) = widened(kind.clone()) {
                (*kind, *votes) = (wider, *votes + vote);
                return;
            }
        }
        if rivals.len() < MOST_RIVALS {
            rivals.push((own, vote));
        }
    }

    fn winners(&self) -> Columns {
        let winner = |(name, rivals): &(String, Vec<(Kind, usize)>)| {
            let best = rivals.iter().rev().max_by_key(|(_, votes)| votes);
            (
                name.clone(),
                best.map_or(Kind::Unknown, |own| own.0.clone()),
            )
        };
        self.columns.iter().map(winner).collect()
    }
}

/// What the start of a text has shown.
#[derive(Default)]
pub(super) struct Start {
    /// The columns that may be used.
    columns: Columns,
    /// `None` if there was no sound event.
    fitted: Option<Arc<Fitted>>,
    is_csv: bool,
}

/// The columns of an event, and the recipe that fits them.
type Typed<'a> = (Cow<'a, Columns>, Arc<Fitted>);

impl Start {
    pub(super) fn of(start: TextStart<'_>, recipe: &Fitter) -> Result<Option<Self>> {
        let (mut survey, mut bytes) = (Survey::default(), 0);
        for name in start.header.iter().flatten() {
            survey.rivals(name);
        }
        let mut enough = if start.is_piped { 1 } else { SURVEYED_BYTES };
        for event in start.events {
            let Ok(members) = json::parse_seed(&event, Members(&recipe.names)) else {
                continue;
            };
            // A message suggests from all names.
            for (name, _) in json::members(&event).map_while(Result::ok) {
                survey.rivals(&name);
            }
            for (name, value) in &members {
                survey.include(name, value);
            }
            bytes += event.len();
            if bytes >= enough {
                if bytes >= MOST_SURVEYED_BYTES || recipe.fit_file(&survey.winners()).is_ok() {
                    break;
                }
                enough = 2 * bytes;
            }
        }
        if bytes == 0 {
            return Ok(None);
        }
        let mut columns = survey.winners();
        let fitted = Some(recipe.fit_file(&columns)?);
        columns.retain(|(name, _)| recipe.names.may_use(name));
        Ok(Some(Self {
            columns,
            fitted,
            is_csv: start.header.is_some(),
        }))
    }

    /// Makes arrays of each run of events that have the same types.
    pub(super) fn parts(
        &self,
        events: Vec<sonic_client::Result<Vec<Member>>>,
        recipe: &Fitter,
    ) -> Vec<Part> {
        let (mut parts, mut run, mut shared) = (Vec::new(), Vec::new(), None::<Typed<'_>>);
        for event in events {
            let event = event.map_err(|error| with_sources(&error));
            let typed = event.and_then(|event| Ok((self.types_of(&event, recipe)?, event)));
            let goes_on = matches!((&typed, &shared), (Ok((own, _)), Some(last)) if Arc::ptr_eq(&own.1, &last.1));
            if !goes_on && let Some(last) = shared.take() {
                push_run(&mut parts, &last, &run);
                run.clear();
            }
            match typed {
                Ok((own, mut event)) => {
                    if !self.is_csv {
                        kinds::restore_nans(&own.0, &mut event);
                    }
                    run.push(event);
                    shared = Some(own);
                }
                Err(reason) => push(&mut parts, 1, Err(reason)),
            }
        }
        shared.inspect(|last| push_run(&mut parts, last, &run));
        parts
    }

    fn types_of(&self, event: &[Member], recipe: &Fitter) -> Result<Typed<'_>, String> {
        if let Some(fitted) = &self.fitted
            && kinds::hold(&self.columns, event)
        {
            return Ok((Cow::Borrowed(&self.columns), Arc::clone(fitted)));
        }
        let (mut columns, mut conflicts) = (self.columns.clone(), Vec::new());
        kinds::widen_all(&mut columns, event, &mut conflicts);
        let fitted = recipe.fit(&columns).map_err(|all| first_of(&all))?;
        let is_read =
            |own: &&Conflict| (fitted.reads.iter()).any(|path| path.starts_with(&own.path));
        match conflicts.iter().find(is_read) {
            None => Ok((Cow::Owned(columns), fitted)),
            Some(conflict) => Err(format!(
                "{} has {} where its other values are of the type {}",
                quoted(&conflict.path.join(".")),
                conflict.found,
                conflict.expected
            )),
        }
    }
}

/// A bad event has one line for its reason.
fn first_of(Mistakes(all): &Mistakes) -> String {
    let place = all[0].places.first().zip(all[0].line_and_column());
    let place = place.map(|(place, (line, column))| {
        format!(
            "{}:{line}:{column}: ",
            sonic_text::shown(place.source.path())
        )
    });
    let (place, message) = (place.unwrap_or_default(), &all[0].message);
    format!("{place}with the types of this event, {message}")
}

/// If no arrays hold all the events, as with integers of either end of the range, each gets its own.
fn push_run(parts: &mut Vec<Part>, types: &Typed<'_>, events: &[Vec<Member>]) {
    let ((columns, fitted), len) = (types, events.len());
    let arrays = (fitted.reads.iter()).map(|path| kinds::array(columns, path, events));
    match arrays.collect() {
        Ok(arrays) => {
            let events = sonic_recipe::Events { arrays, len };
            push(parts, len, Ok((Arc::clone(fitted), events)));
        }
        Err(problem) if len == 1 => push(parts, 1, Err(problem.to_string())),
        Err(_) => events.chunks(1).for_each(|one| push_run(parts, types, one)),
    }
}

fn push(
    parts: &mut Vec<Part>,
    len: usize,
    events: Result<(Arc<Fitted>, sonic_recipe::Events), String>,
) {
    let start = parts.last().map_or(0, |last| last.places.end);
    let places = start..start + len;
    parts.push(Part { places, events });
}
