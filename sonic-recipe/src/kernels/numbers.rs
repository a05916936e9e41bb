//! Arithmetic and the functions of numbers, with Python's rules for integers and numpy's for floats.

use std::f64::consts::{PI, TAU};
use std::rc::Rc;

use sonic_schema::recipe::{Arithmetic, Constant, Function};

use super::{Context, TooLarge, combine};
use crate::column::{Column, Common, Values, map};
use crate::fault::Problem;
use crate::lists::Lists;
use crate::wide;

type Exact = Result<i128, Problem>;

#[inline]
fn exact(integer: Option<i128>) -> Exact {
    match integer {
        Some(integer) if Constant::INTEGERS.contains(&integer) => Ok(integer),
        _ => Err(Problem::Overflow),
    }
}

/// The integer that a float with no fraction is.
#[inline]
#[expect(clippy::cast_possible_truncation, reason = "the range is checked")]
pub(crate) fn whole(float: f64) -> Exact {
    match float.abs() {
        ..9e18 => Ok((float as i64).into()),
        size if size.is_finite() => exact(Some(float as i128)),
        _ => Err(Problem::NoInteger(float)),
    }
}

fn integers<T>(values: &[T], context: &mut Context, function: impl Fn(&T) -> Exact) -> Values {
    let each = |(row, value)| context.note(row, function(value));
    Values::of_integers(&values.iter().enumerate().map(each).collect::<Vec<_>>())
}

pub(super) fn function(function: Function, x: &Column, context: &mut Context) -> Column {
    fn floats(x: &Column, function: impl Fn(f64) -> f64) -> Values {
        Values::Float(map(&x.floats(), |&x| function(x)))
    }
    let is_float = matches!(x.values, Values::Float(_));
    Column::from(match function {
        Function::Not => Values::Bool(map(&x.bools(), |on| !on)),
        Function::IsNan => Values::Bool(map(&x.floats(), |x| x.is_nan())),
        Function::IsFinite => Values::Bool(map(&x.floats(), |x| x.is_finite())),
        Function::Negate if is_float => floats(x, |x| -x),
        Function::Negate => integers(&x.integers(), context, |x| exact(Some(-x))),
        Function::Abs if is_float => floats(x, f64::abs),
        Function::Abs => Values::of_integers(&map(&x.integers(), |x| x.abs())),
        Function::Int | Function::Floor | Function::Ceil if !is_float => {
            (x.small()).map_or_else(|| x.values.clone(), Values::Small)
        }
        Function::Int => integers(&x.floats(), context, |&x| whole(x)),
        Function::Floor => integers(&map(&x.floats(), |x| x.floor()), context, |&x| whole(x)),
        Function::Ceil => integers(&map(&x.floats(), |x| x.ceil()), context, |&x| whole(x)),
        Function::Float => Values::Float(x.floats()),
        Function::Sqrt => floats(x, f64::sqrt),
        Function::Exp => floats(x, f64::exp),
        Function::Log => floats(x, f64::ln),
        Function::Log10 => floats(x, f64::log10),
        Function::Log1p => floats(x, f64::ln_1p),
        Function::Sin | Function::Cos => unreachable!("the planner has one step for both"),
        Function::LibrarySin => floats(x, f64::sin),
        Function::LibraryCos => floats(x, f64::cos),
        // The compiler would make a product of a power that it can see.
        Function::LibrarySquare => floats(x, |x| x.powf(std::hint::black_box(2.0))),
        Function::Tan => floats(x, f64::tan),
        Function::Sinh => floats(x, f64::sinh),
        Function::Cosh => floats(x, f64::cosh),
        Function::Tanh => floats(x, f64::tanh),
        Function::Asinh => floats(x, f64::asinh),
        Function::Atan => floats(x, f64::atan),
        Function::WrapAngle => Values::Float(wrap_angles(&x.floats())),
    })
}

/// The same bits as `(angle + pi) % (2 * pi) - pi`, whose division is slow and rarely needed.
fn wrap_angles(angles: &[f64]) -> Rc<[f64]> {
    if !wide::all(angles, |angle| angle.abs() < 2.5 * PI) {
        return map(angles, |angle| modulo(angle + PI, TAU) - PI);
    }
    map(angles, |angle| {
        let turn = angle + PI;
        let [up, down] = [turn < 0.0, turn >= TAU].map(|on| f64::from(u8::from(on)));
        turn + (up - down) * TAU - PI
    })
}

/// The remainder with the divisor's sign.
fn modulo(a: f64, b: f64) -> f64 {
    match a % b {
        0.0 => 0.0_f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    }
}

/// The quotient that goes with [`modulo`]. Flooring `a / b` would give 10 for `1 // 0.1`, and not 9.
fn floor_divide(a: f64, b: f64) -> f64 {
    if b == 0.0 {
        return a / b;
    }
    let rest = a % b;
    let is_over = rest != 0.0 && (rest < 0.0) != (b < 0.0);
    match (a - rest) / b - f64::from(u8::from(is_over)) {
        0.0 => 0.0_f64.copysign(a / b),
        quotient if quotient - quotient.floor() > 0.5 => quotient.floor() + 1.0,
        quotient => quotient.floor(),
    }
}

/// The library's function guards against overflow at several times the cost.
fn hypot(a: &[f64], b: &[f64], rows: usize) -> Rc<[f64]> {
    let is_safe = |root: &f64| (1e-145..1e145).contains(root);
    let root = |a: &f64, b: &f64| (a * a + b * b).sqrt();
    let roots = combine(a, b, rows, root);
    if wide::all(&roots, is_safe) {
        return roots;
    }
    combine(a, b, rows, |a, b| {
        (Some(root(a, b)).filter(is_safe)).unwrap_or_else(|| a.hypot(*b))
    })
}

pub(super) fn arithmetic(
    operator: Arithmetic,
    a: &Column,
    b: &Column,
    context: &mut Context,
) -> Column {
    let common = Common::of([a, b]);
    if common == Common::Float || operator.gives_float() {
        return of_floats(operator, &a.floats(), &b.floats(), context.rows).into();
    }
    let small = a.small().zip(b.small());
    let result = small.and_then(|(a, b)| of_small(operator, &a, &b, context.rows));
    let result = Column::from(
        result.unwrap_or_else(|| of_integers(operator, &a.integers(), &b.integers(), context)),
    );
    if common == Common::Bool && operator.keeps_booleans() {
        return Values::Bool(map(&result.integers(), |&bit| bit != 0)).into();
    }
    result
}

fn of_floats(operator: Arithmetic, a: &[f64], b: &[f64], rows: usize) -> Values {
    // Each arm is a loop of its own, which the compiler can vectorise.
    macro_rules! each {
        ($function:expr) => {
            Values::Float(combine(a, b, rows, |&a, &b| $function(a, b)))
        };
    }
    match operator {
        Arithmetic::Add => each!(|a, b| a + b),
        Arithmetic::Subtract => each!(|a, b| a - b),
        Arithmetic::Multiply => each!(|a, b| a * b),
        Arithmetic::Divide => each!(|a, b| a / b),
        Arithmetic::FloorDivide => each!(floor_divide),
        Arithmetic::Modulo => each!(modulo),
        Arithmetic::Power => each!(|a: f64, b| if matches!(b, 2.0) { a * a } else { a.powf(b) }),
        Arithmetic::Atan2 => each!(f64::atan2),
        Arithmetic::Hypot => Values::Float(hypot(a, b, rows)),
        Arithmetic::LibraryHypot => each!(f64::hypot),
        Arithmetic::Min => each!(|a, b: f64| if b < a || b.is_nan() { b } else { a }),
        Arithmetic::Max => each!(|a, b: f64| if b > a || b.is_nan() { b } else { a }),
        Arithmetic::ClipBelow => each!(|a, b| if b > a { b } else { a }),
        Arithmetic::ClipAbove => each!(|a, b| if b < a { b } else { a }),
        // The check lets bits be taken only of integers.
        Arithmetic::BitAnd | Arithmetic::BitOr | Arithmetic::ShiftLeft | Arithmetic::ShiftRight => {
            Values::Null(rows)
        }
    }
}

/// The operations that cannot fail on 32 bits, and so are vectorised.
fn of_small(operator: Arithmetic, a: &[i32], b: &[i32], rows: usize) -> Option<Values> {
    macro_rules! each {
        ($operator:tt) => {
            combine(a, b, rows, |&a, &b| i64::from(a) $operator i64::from(b))
        };
    }
    Some(Values::of_integers(&match operator {
        Arithmetic::Add => each!(+),
        Arithmetic::Subtract => each!(-),
        Arithmetic::Multiply => each!(*),
        Arithmetic::BitAnd => each!(&),
        _ => return None,
    }))
}

fn of_integers(operator: Arithmetic, a: &[i128], b: &[i128], context: &mut Context) -> Values {
    macro_rules! each {
        ($function:expr) => {{
            let mut rows = 0..;
            Values::of_integers(&combine(a, b, context.rows, |&a, &b| {
                context.note(rows.next().unwrap_or(0), $function(a, b))
            }))
        }};
    }
    match operator {
        Arithmetic::Add => each!(|a, b| exact(Some(a + b))),
        Arithmetic::Subtract => each!(|a, b| exact(Some(a - b))),
        Arithmetic::Multiply => each!(|a: i128, b| exact(a.checked_mul(b))),
        Arithmetic::FloorDivide => each!(|a, b| exact(Some(divide(a, b)?.0))),
        Arithmetic::Modulo => each!(|a, b| divide(a, b).map(|(_, rest)| rest)),
        Arithmetic::Power => each!(power),
        Arithmetic::BitAnd => each!(|a, b| Ok(a & b)),
        Arithmetic::BitOr => each!(|a, b| Ok(a | b)),
        Arithmetic::ShiftLeft => each!(|a: i128, b| exact(a.checked_mul(1 << shift(b)?))),
        Arithmetic::ShiftRight => each!(|a: i128, b| Ok(a >> shift(b)?)),
        Arithmetic::Min | Arithmetic::ClipAbove => each!(|a: i128, b| Ok(a.min(b))),
        Arithmetic::Max | Arithmetic::ClipBelow => each!(|a: i128, b| Ok(a.max(b))),
        // These give floats.
        Arithmetic::Divide | Arithmetic::Atan2 | Arithmetic::Hypot | Arithmetic::LibraryHypot => {
            Values::Null(context.rows)
        }
    }
}

/// The quotient rounded down, and the remainder.
fn divide(a: i128, b: i128) -> Result<(i128, i128), Problem> {
    let quotient = a.checked_div(b).ok_or(Problem::DivisionByZero)?;
    Ok(match a - quotient * b {
        rest if rest != 0 && (rest < 0) != (b < 0) => (quotient - 1, rest + b),
        rest => (quotient, rest),
    })
}

fn power(base: i128, exponent: i128) -> Exact {
    // Past 64, only whether it is odd can matter.
    let exponent =
        u32::try_from(exponent.min(100 + exponent % 2)).map_err(|_| Problem::NegativePower)?;
    exact(base.checked_pow(exponent))
}

/// All shifts past 64 bits give the same.
fn shift(count: i128) -> Result<u32, Problem> {
    count.min(100).try_into().map_err(|_| Problem::Negative)
}

pub(super) fn sum(list: &Column, context: &mut Context) -> Result<Column, TooLarge> {
    let lists = Lists::of(list);
    context.reserve_values(lists.total())?;
    let sums = if let Values::Float(items) = &lists.items.values {
        Values::Float(map(&lists.spans, |span| {
            items[span.range()].iter().fold(0.0, |sum, item| sum + item)
        }))
    } else {
        let items = lists.items.integers();
        integers(&lists.spans, context, |span| {
            match lists.items.first_null(span.range()) {
                None => exact(Some(items[span.range()].iter().sum())),
                Some(_) => Ok(0),
            }
        })
    };
    Ok(Column::from(sums).or_null(lists.with_nulls().as_ref()))
}
