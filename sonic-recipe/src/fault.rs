//! Why a row has no value, and how that is told to the user.

use std::fmt;
use std::rc::Rc;

use sonic_schema::{Datatype, Place};
use sonic_text::{count, line_and_column, quoted, shown};

use crate::column::Row;

/// The most values that one list or loop may have for one event, with all its lists end to end.
pub(crate) const MAX_VALUES: usize = 1 << 23;

/// The most values that all steps together may read and write for one event.
pub(crate) const MAX_WORK: usize = 1 << 27;

/// Why an event has no entries or no result. The message names the place in the recipe.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadEvent(String);

impl BadEvent {
    pub(crate) fn new(reason: &impl ToString) -> Self {
        Self(reason.to_string())
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("an integer overflows")]
    Overflow,
    #[error("an integer is divided by zero")]
    DivisionByZero,
    #[error("{0} is no integer")]
    NoInteger(f64),
    #[error("an integer has a negative power; make it a float")]
    NegativePower,
    #[error("a shift or a length is negative")]
    Negative,
    #[error("the step of a range is 0")]
    NoStep,
    #[error("the lists differ in length: one has {}, and another {}", count(*.0, "item"), .1)]
    Lengths(usize, usize),
    #[error("a list of {0} is taken apart into {1}")]
    Unpacking(usize, usize),
    #[error("the lists of one collection differ in length: {} has {}, but {} has {}", quoted(&.0[0].0), .0[0].1, quoted(&.0[1].0), .0[1].1)]
    Ragged(Rc<[(String, usize); 2]>),
    #[error("the condition is None; `fill_none` can give it a value")]
    NoCondition,
    #[error("None reaches {0}; `fill_none` can give it a value")]
    NoValue(Part),
    #[error("{1} reaches {0}; for a model that takes it, set `allow_nan`")]
    NotFinite(Part, f64),
    #[error("{0} is {1}, which cannot hold {2}")]
    Unfit(Part, Datatype, String),
    #[error("a list of {1} fills an axis of {2} in {0}; `pad` can cut or fill it")]
    Axis(Part, usize, usize),
    #[error("this makes more than {MAX_VALUES} values for one event, which is the limit")]
    TooLarge,
    #[error(
        "by here the recipe has handled more than {MAX_WORK} values for one event, which is the limit"
    )]
    TooLong,
}

impl Problem {
    /// The way to the value at fault within a tensor's nested lists, if it is in a tensor.
    pub(crate) fn indices(&self) -> &[usize] {
        match self {
            Self::NoValue(part)
            | Self::NotFinite(part, _)
            | Self::Unfit(part, ..)
            | Self::Axis(part, ..) => &part.indices,
            _ => &[],
        }
    }
}

/// An input or a feature, or a list or a value within it.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub(crate) title: String,
    pub(crate) indices: Vec<usize>,
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.indices {
            [] => f.write_str(&self.title),
            indices => write!(f, "{} at {indices:?}", self.title),
        }
    }
}

/// A problem, and where in the recipe it arose.
#[derive(Clone)]
pub(crate) struct Fault<'a> {
    pub(crate) place: &'a Place,
    pub(crate) problem: Problem,
}

impl From<&Fault<'_>> for BadEvent {
    fn from(Fault { place, problem }: &Fault<'_>) -> Self {
        let (line, column) = line_and_column(place.source.text(), place.span.start);
        let words: Vec<_> = place.text().split_whitespace().collect();
        let (file, text) = (shown(place.source.path()), quoted(&words.join(" ")));
        Self(format!("{file}:{line}:{column}: in {text}, {problem}"))
    }
}

/// The rows of a column that have failed, in order. There are rarely any.
#[derive(Clone, Default)]
pub(crate) struct Faults<'a>(Vec<(Row, Fault<'a>)>);

impl<'a> Faults<'a> {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Row, &Fault<'a>)> {
        self.0.iter().map(|(row, fault)| (*row, fault))
    }

    pub(crate) fn at(&self, row: Row) -> Option<&Fault<'a>> {
        let found = self.0.binary_search_by_key(&row, |(own, _)| *own);
        Some(&self.0[found.ok()?].1)
    }

    /// Adds faults to the rows that have none yet.
    pub(crate) fn add(&mut self, others: impl IntoIterator<Item = (Row, Fault<'a>)>) {
        let before = self.0.len();
        self.0.extend(others);
        if self.0.len() > before {
            self.0.sort_by_key(|(row, _)| *row);
            self.0.dedup_by_key(|(row, _)| *row);
        }
    }

    /// Adds the faults of `others`, each in the row that `place` gives it, if any.
    pub(crate) fn inherit(&mut self, others: &Self, place: impl Fn(Row) -> Option<Row>) {
        self.add(
            others
                .iter()
                .filter_map(|(row, fault)| Some((place(row)?, fault.clone()))),
        );
    }
}
