//! What each operation does to whole columns.

mod angles;
mod logic;
mod making;
mod numbers;
mod order;
mod taking;

use std::iter::repeat_n;
use std::rc::Rc;

use sonic_schema::recipe::Operation;

pub(crate) use self::angles::sine_and_cosine;
pub(crate) use self::numbers::whole;
pub(crate) use self::order::{group, matches};
use crate::column::{Column, Row, Values, map};
use crate::fault::{MAX_VALUES, Problem};
use crate::wide;

/// A step would make more values than it may.
pub(crate) struct TooLarge;

/// What a step knows beside its operands, and what it reports beside its column.
pub(crate) struct Context {
    /// How many rows the frame has.
    pub(crate) rows: usize,
    /// The most values that the step may make.
    pub(crate) room: usize,
    /// How many values the step has made, or gone through.
    pub(crate) used: usize,
    pub(crate) problems: Vec<(Row, Problem)>,
}

impl Context {
    /// Asks for room for so many rows like those of `like`, before they are made.
    pub(crate) fn reserve(&mut self, rows: usize, like: &Column) -> Result<(), TooLarge> {
        self.reserve_values(rows.saturating_mul(like.width()))
    }

    pub(crate) fn reserve_values(&mut self, values: usize) -> Result<(), TooLarge> {
        if values > self.room.min(MAX_VALUES) {
            return Err(TooLarge);
        }
        self.used += values;
        Ok(())
    }

    /// The value, or any value once its problem has been noted.
    fn note<T: Default>(&mut self, row: usize, outcome: Result<T, Problem>) -> T {
        outcome.unwrap_or_else(|problem| {
            self.problems.push((crate::column::row(row), problem));
            T::default()
        })
    }
}

/// Whether an operand that is a constant may be given as one row, whatever the frame has.
pub(crate) fn broadcasts(operation: &Operation, operand: usize) -> bool {
    match operation {
        Operation::Arithmetic(_) | Operation::Compare(_) => true,
        Operation::If | Operation::FillNone => operand > 0,
        _ => false,
    }
}

/// Whether the result is None wherever this operand is.
pub(crate) fn is_strict(operation: &Operation, operand: usize) -> bool {
    use Operation::{And, FillNone, If, IsNone, Or, Tuple};
    match operation {
        IsNone | FillNone | And | Or | Tuple => false,
        If => operand == 0,
        _ => true,
    }
}

/// Computes an operation, but for the rows that are None because an operand [is](is_strict).
pub(crate) fn apply(
    operation: &Operation,
    operands: &[&Column],
    context: &mut Context,
) -> Result<Column, TooLarge> {
    let rows = context.rows;
    Ok(match (operation, operands) {
        (Operation::Constant(constant), _) => Column::of(constant),
        (Operation::Tuple, parts) => Values::Tuple(rows, map(parts, |&part| part.clone())).into(),
        (Operation::Provided, &[value, ..]) => value.clone(),
        (Operation::Function(function), [x]) => numbers::function(*function, x, context),
        (Operation::Arithmetic(operator), [a, b]) => numbers::arithmetic(*operator, a, b, context),
        (Operation::Compare(comparison), [a, b]) => logic::compare(*comparison, a, b, rows),
        (Operation::Find(keys), [x]) => logic::find(keys, x, context)?,
        (Operation::IsNone, [x]) => Values::Bool(logic::nulls(x)).into(),
        (Operation::FillNone, [x, value]) => logic::select(&logic::nulls(x), value, x),
        (Operation::If, [condition, a, b]) => logic::select(&condition.bools(), a, b),
        (Operation::And, [a, b]) => logic::connect(false, a, b),
        (Operation::Or, [a, b]) => logic::connect(true, a, b),
        (Operation::Any, [list]) => logic::reduce(true, list, context)?,
        (Operation::All, [list]) => logic::reduce(false, list, context)?,
        (Operation::Sum, [list]) => numbers::sum(list, context)?,
        (Operation::Len, [list]) => taking::len(list),
        (Operation::Item(position), [list]) => taking::item(list, *position, context)?,
        (Operation::Unpack(len), [list]) => taking::unpack(list, *len, context),
        (Operation::Index, [list, position]) => taking::index(list, position, context)?,
        (Operation::Slice, [list, start, end]) => taking::slice(list, start, end),
        (Operation::Flatten, [lists]) => making::flatten(lists, context)?,
        (Operation::Range, &[start, end, step]) => making::range([start, end, step], context)?,
        (Operation::Zip, lists) => making::zip(lists, context)?,
        (Operation::Combinations(size), [list]) => making::combinations(list, *size, context)?,
        (Operation::Pad, [list, len, filler]) => making::pad(list, len, filler, context)?,
        (Operation::Sort { reverse }, [list, keys]) => order::sort(list, keys, *reverse, context)?,
        (Operation::Extreme { greatest, nan }, [keys]) => {
            order::extreme(keys, *greatest, *nan, context)?
        }
        _ => unreachable!("the planner has steps of its own for variables, fields and loops"),
    })
}

/// Combines two operands row by row. Either may be one value that stands for all rows.
#[inline]
fn combine<A, B, T>(
    a: &[A],
    b: &[B],
    rows: usize,
    mut combine: impl FnMut(&A, &B) -> T,
) -> Rc<[T]> {
    match (a, b) {
        ([a], [b]) => repeat_n((), rows).map(|()| combine(a, b)).collect(),
        ([a], b) => map(b, |b| combine(a, b)),
        (a, [b]) => map(a, |a| combine(a, b)),
        _ => wide::collect(a.iter().zip(b).map(|(a, b)| combine(a, b))),
    }
}
