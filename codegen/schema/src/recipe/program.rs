//! A checked recipe, as a graph of plain operations.
//!
//! Unless it says otherwise, an operation gives None if an operand is None, and fails if an operand
//! has failed. A boolean counts as an integer, and an integer as a float, wherever one meets the other.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::ops::{Index, RangeInclusive};
use std::sync::Arc;

use super::Kind;
use crate::Place;

/// A recipe that fits its model, and the columns that it was checked against.
#[derive(Debug)]
pub struct Program {
    pub(super) nodes: Vec<Node>,
    /// The condition of `where`.
    pub filter: Option<NodeId>,
    /// What an event has an entry for. Without it, the event is one entry.
    pub each: Option<Each>,
    /// What the model is given.
    pub inputs: Inputs,
    /// Whether NaN and infinity may reach a tensor.
    pub allow_nan: bool,
    /// The results, in the recipe's order.
    pub results: Vec<Output>,
    /// The names that the recipe takes from the file: of columns, and of collections.
    pub file_names: BTreeSet<String>,
}

/// A recipe's `each`.
#[derive(Debug)]
pub struct Each {
    /// The list, whose item is [`Variable::EACH`].
    pub list: NodeId,
    /// What an item must meet to be an entry.
    pub conditions: Vec<NodeId>,
}

/// What fills the model's inputs.
#[derive(Debug)]
pub enum Inputs {
    /// One for each of the model's inputs, or `None` for an optional one that is left out.
    Tensors(Vec<Option<Input>>),
    /// One for each feature of the model's `preprocess.json`.
    Features(Vec<Input>),
}

/// What fills one input or feature.
#[derive(Clone, Debug)]
pub struct Input {
    /// Nested lists of the tensor's shape.
    pub value: NodeId,
    /// If it is set, the outermost list may be shorter than this, and zeros follow it.
    pub padded_to: Option<usize>,
    /// Where the expression is.
    pub place: Place,
}

/// One result.
#[derive(Debug)]
pub struct Output {
    /// The result's name.
    pub name: String,
    /// The value for one entry.
    pub value: NodeId,
    /// The type of that value.
    pub kind: Kind,
    /// Whether its floats come from outputs of at most 32 bits, and so are written with 32.
    pub is_single: bool,
    /// The file's collection that the result is named after, and has an item for each item of.
    pub collection: Option<String>,
}

/// A node of a [`Program`]. Its operands have lower numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(pub(super) usize);

/// One operation on the values of other nodes.
#[derive(Debug)]
pub struct Node {
    /// What is done.
    pub operation: Operation,
    /// What it is done to.
    pub operands: Vec<NodeId>,
    /// The variables that the value depends on.
    pub variables: BTreeSet<Variable>,
    /// The expression that the node is part of.
    pub place: Place,
}

impl Program {
    /// The positions among the model's outputs of those that are used. One may come several times.
    pub fn outputs(&self) -> impl Iterator<Item = usize> {
        self.nodes.iter().filter_map(|node| match &node.operation {
            Operation::Field(stored) => match stored[..] {
                [(_, Stored::Output(position))] => Some(position),
                _ => None,
            },
            _ => None,
        })
    }

    /// The smallest part of an input's expression that is known to give the value at these indices.
    #[must_use]
    pub fn place_within<'a>(&'a self, input: &'a Input, mut indices: &[usize]) -> &'a Place {
        let (mut node, mut place) = (&self[input.value], &input.place);
        while let [index, inner @ ..] = indices {
            let next = match (&node.operation, &*node.operands) {
                (Operation::Tuple, items) => items.get(*index).zip(Some(inner)),
                (Operation::Comprehension(_), [_, item, ..]) => Some((item, inner)),
                (Operation::Slice, [list, ..])
                    if input.padded_to.is_some() && place.span == input.place.span =>
                {
                    Some((list, indices))
                }
                _ => None,
            };
            let Some((&next, rest)) = next else { break };
            (node, indices) = (&self[next], rest);
            if place.holds(&node.place) {
                place = &node.place;
            }
        }
        place
    }
}

impl Index<NodeId> for Program {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

/// The item of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variable(pub(super) usize);

impl Variable {
    /// The event, as the record of [`CollectionId::EVENTS`].
    pub const EVENT: Self = Self(0);
    /// The item of `each`.
    pub const EACH: Self = Self(1);
    /// One entry's outputs, as the record of [`CollectionId::OUTPUTS`].
    pub const OUTPUTS: Self = Self(2);
}

/// Records that have the same fields, and can be told apart by their rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CollectionId(pub(super) u32);

impl CollectionId {
    /// The events, whose fields are the columns.
    pub const EVENTS: Self = Self(0);
    /// The entries' answers, whose fields are the outputs.
    pub const OUTPUTS: Self = Self(1);
}

/// Values that are not computed, one for each record of a collection.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Stored {
    /// A column, or a member of the records in it. Any records in there are of this collection.
    Member(Vec<String>, Option<CollectionId>),
    /// For each event, the one record that columns with a prefix make up.
    Group(CollectionId),
    /// For each event, the records that lists with a prefix make up. This is the first such column.
    Gathered(CollectionId, String),
    /// The items of one of the lists that are gathered into this collection.
    GatheredItems(CollectionId, Box<Self>),
    /// Where each of the records in these values is in its list.
    Positions(Box<Self>),
    /// The output at this position among the model's.
    Output(usize),
}

/// What a node does. The operands are named in brackets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// A value that is written out.
    Constant(Constant),
    /// The item of a loop around the node.
    Variable(Variable),
    /// (record) A field, as it is stored for each collection that the record may be of.
    Field(Vec<(CollectionId, Stored)>),
    /// (x) A function of one value.
    Function(Function),
    /// (a, b) Arithmetic, or a function of two numbers.
    Arithmetic(Arithmetic),
    /// (a, b) Compares numbers, texts or records.
    Compare(Comparison),
    /// (x) Whether `x` is None, which is never None itself.
    IsNone,
    /// (x, value) `value` where `x` is None.
    FillNone,
    /// (a, b) False if either is, even if the other is None. `b` cannot fail once `a` is false.
    And,
    /// (a, b) True if either is, even if the other is None. `b` cannot fail once `a` is true.
    Or,
    /// (condition, a, b) One of two values. The other has no effect.
    If,
    /// (value, others…) `value`, but None if any of the others is.
    Provided,
    /// (items…) A list of these items, which may be None and may differ in type.
    Tuple,
    /// (list) The item at this position.
    Item(usize),
    /// (list) The list, which fails unless it has this many items.
    Unpack(usize),
    /// (list, position) An item, or None if there is none at that position.
    Index,
    /// (list, start, end) The items between two positions. A negative one counts from the end.
    Slice,
    /// (x) The position of `x` among these constants, or None.
    Find(Arc<[Constant]>),
    /// (list, value, conditions…) `value`, for each item that meets the conditions.
    Comprehension(Variable),
    /// (list of lists) The lists end to end.
    Flatten,
    /// (list) The number of items.
    Len,
    /// (list) The sum, from the left.
    Sum,
    /// (list) [`Or`](Self::Or) of the items.
    Any,
    /// (list) [`And`](Self::And) of the items.
    All,
    /// (start, end, step) Python's `range`.
    Range,
    /// (lists…) Tuples of the items at each position. It fails if the lengths differ.
    Zip,
    /// (list) Every tuple of this many items, in the order of their positions.
    Combinations(usize),
    /// (list, keys) The items in the order of their keys. The sort is stable, and NaN is last.
    Sort {
        /// Whether the greatest key is first.
        reverse: bool,
    },
    /// (keys) The first position of the least key, or of the greatest. None if there are none.
    Extreme {
        /// Whether it is the greatest that is wanted.
        greatest: bool,
        /// What a NaN among the keys does.
        nan: NanRule,
    },
    /// (list, length, filler) The list, cut or filled to a length.
    Pad,
}

/// What a NaN does in the search for the least or the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NanRule {
    /// It is found only if there is nothing else.
    Loses,
    /// It is found.
    Wins,
    /// Nothing is found.
    Spoils,
}

/// A function of one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are Python's")]
pub enum Function {
    Not,
    Negate,
    Abs,
    Float,
    Int,
    Floor,
    Ceil,
    IsNan,
    IsFinite,
    Sqrt,
    Exp,
    Log,
    Log10,
    Log1p,
    Sin,
    Cos,
    /// Slower, but with numpy's last bit, which shows in a mass: a small difference of large numbers.
    LibrarySin,
    /// See [`Self::LibrarySin`].
    LibraryCos,
    /// See [`Self::LibrarySin`].
    LibrarySquare,
    Tan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Atan,
    /// The same angle, from -pi up to pi.
    WrapAngle,
}

/// An operation on two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are Python's")]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Modulo,
    Power,
    BitAnd,
    BitOr,
    ShiftLeft,
    ShiftRight,
    Atan2,
    Hypot,
    /// See [`Function::LibrarySin`].
    LibraryHypot,
    /// The lesser, or NaN if either is.
    Min,
    /// The greater, or NaN if either is.
    Max,
    /// The first, unless it is below the second.
    ClipBelow,
    /// The first, unless it is above the second.
    ClipAbove,
}

impl Arithmetic {
    pub(super) fn written_as(operator: &str) -> Option<Self> {
        Some(match operator {
            "+" => Self::Add,
            "-" => Self::Subtract,
            "*" => Self::Multiply,
            "/" => Self::Divide,
            "//" => Self::FloorDivide,
            "%" => Self::Modulo,
            "**" => Self::Power,
            "&" => Self::BitAnd,
            "|" => Self::BitOr,
            "<<" => Self::ShiftLeft,
            ">>" => Self::ShiftRight,
            _ => return None,
        })
    }

    /// Whether even two integers give a float.
    #[must_use]
    pub fn gives_float(self) -> bool {
        matches!(
            self,
            Self::Divide | Self::Atan2 | Self::Hypot | Self::LibraryHypot
        )
    }

    /// Whether two booleans give a boolean.
    #[must_use]
    pub fn keeps_booleans(self) -> bool {
        use Arithmetic::{BitAnd, BitOr, ClipAbove, ClipBelow, Max, Min};
        matches!(self, BitAnd | BitOr | Min | Max | ClipBelow | ClipAbove)
    }
}

/// `==`, `!=`, `<`, `<=`, `>` or `>=`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

/// A value that is written out. Two floats are the same constant if they have the same bits.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Constant {
    None,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(Arc<str>),
}

impl Constant {
    /// The integers that a recipe can hold: those of `INT64` and of `UINT64`.
    pub const INTEGERS: RangeInclusive<i128> = i64::MIN as i128..=u64::MAX as i128;

    pub(super) fn integer(number: i128) -> Option<Self> {
        Self::INTEGERS
            .contains(&number)
            .then_some(Self::Integer(number))
    }

    /// The nearest float, if the constant is a number.
    #[must_use]
    #[expect(clippy::cast_precision_loss, reason = "the nearest is wanted")]
    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Self::Bool(on) => Some(on.into()),
            Self::Integer(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            Self::None | Self::Text(_) => None,
        }
    }

    fn identity(&self) -> (u8, i128, &str) {
        match self {
            Self::None => (0, 0, ""),
            Self::Bool(on) => (1, (*on).into(), ""),
            Self::Integer(number) => (2, *number, ""),
            Self::Float(number) => (3, number.to_bits().into(), ""),
            Self::Text(text) => (4, 0, text),
        }
    }
}

impl PartialEq for Constant {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Constant {}

impl Hash for Constant {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}
