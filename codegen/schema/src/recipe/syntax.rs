//! An expression as it was written, before its names have a meaning.

use super::{Arithmetic, Comparison, Constant};
use crate::Place;

#[derive(Clone, Debug)]
pub(super) struct Expr {
    pub(super) place: Place,
    pub(super) form: Form,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    /// A mistake that has been reported.
    Mistake,
    /// `...`, which a recipe to start from has in the place of each expression.
    Blank,
    Constant(Constant),
    Name(String),
    List(Vec<Expr>),
    /// `*a`, within a list.
    Starred(Box<Expr>),
    Dict(Vec<(Expr, Expr)>),
    Attribute(Box<Expr>, Box<Name>),
    Index(Box<Expr>, Box<Expr>),
    Slice(Box<Expr>, [Option<Box<Expr>>; 2]),
    Call(Box<Name>, Vec<Argument>),
    Lambda(Box<Name>, Box<Expr>),
    Negate(Box<Expr>),
    Plus(Box<Expr>),
    Not(Box<Expr>),
    Arithmetic(Arithmetic, Box<[Expr; 2]>),
    Compare(Box<Expr>, Vec<(Comparator, Expr)>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    /// The condition, and the values if it is true and if it is false.
    If(Box<[Expr; 3]>),
    Comprehension(Box<Expr>, Vec<Loop>),
}

#[derive(Clone, Debug)]
pub(super) struct Name {
    pub(super) text: String,
    pub(super) place: Place,
}

#[derive(Clone, Debug)]
pub(super) struct Argument {
    pub(super) keyword: Option<Name>,
    pub(super) value: Expr,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Comparator {
    Values(Comparison),
    In,
    NotIn,
    Is,
    IsNot,
}

/// `TARGET in LIST if CONDITION`, in a comprehension or as `each`.
#[derive(Clone, Debug)]
pub(super) struct Loop {
    pub(super) target: Target,
    pub(super) list: Expr,
    pub(super) conditions: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub(super) enum Target {
    Name(Name),
    Several(Place, Vec<Target>),
}

impl Expr {
    pub(super) fn new(place: Place, form: Form) -> Self {
        Self { place, form }
    }

    /// The constant that the expression spells out, with any sign.
    pub(super) fn literal(&self) -> Option<Constant> {
        match &self.form {
            Form::Constant(constant) => Some(constant.clone()),
            Form::Negate(number) => match number.literal()? {
                Constant::Integer(number) => Some(Constant::Integer(-number)),
                Constant::Float(number) => Some(Constant::Float(-number)),
                _ => None,
            },
            _ => None,
        }
    }
}
